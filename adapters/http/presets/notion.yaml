client:
  auth: {type: bearer, token: "${token}"}
  headers: {Notion-Version: "2026-03-11"}
  paginator: {type: cursor, cursor_path: next_cursor, cursor_param: start_cursor, has_more_path: has_more}
  error_when: {path: object, equals: error, message_path: code}
  rate: {limit: 30, interval: 10}

resources:
  - name: users
    description: The workspace's people and bots
    endpoint:
      params: {page_size: 100}
      data_selector: results
      response_actions: [{action: ignore, status_code: 403}] # The integration may not read users: they show as ids.

  - name: pages
    description: The pages and database rows that are shared with the integration
    skip_when: {path: in_trash}
    endpoint:
      path: search
      method: POST
      json:
        filter: {property: object, value: page}
        sort: {timestamp: last_edited_time, direction: descending}
        page_size: 100
      data_selector: results
      paginator: {type: cursor, cursor_path: next_cursor, cursor_body_path: start_cursor, has_more_path: has_more}
      incremental: {cursor_path: last_edited_time, row_order: desc, lag: 600} # Search trails edits.
      truncated_when: {path: request_status.type, equals: incomplete}
    document:
      title: properties.*.title.*.plain_text
      url: url
      author: created_by.id
      created: created_time
      updated: last_edited_time
      names: {users: name}
      people: [last_edited_by.id, properties.*.people.*.id]
      fields:
        status: properties.*.status.name
        choices: properties.*.select.name
        tags: properties.*.multi_select.*.name
        people: properties.*.people.*.id
        dates: properties.*.date.start
        ends: properties.*.date.end
        text: properties.*.rich_text
        id: properties.*.unique_id.number
        numbers: properties.*.number
        formulas: properties.*.formula.string
        results: properties.*.formula.number
        links: properties.*.url
        emails: properties.*.email
        phones: properties.*.phone_number
        files: properties.*.files.*.name
        parent: parent.page_id|parent.data_source_id|parent.database_id|parent.block_id
        author: created_by.id
        created: created_time
        editor: last_edited_by.id
        updated: last_edited_time
      children: [{resource: contents, label: "", body: markdown, body_format: notion}]

  - name: contents
    description: The text of each page, as Markdown
    endpoint:
      path: pages/{resources.pages.id}/markdown
      params: {include_transcript: true}
      one_record: true
      truncated_when: {path: truncated}
      response_actions: [{action: ignore, status_code: 404}] # Deleted since it was listed.
