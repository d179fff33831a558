client:
  auth: {type: http_basic, username: "${email}", password: "${token}"}
  error_when: {path: errorMessages, message_path: errorMessages.*}
  rate: {limit: 600, interval: 60}

resources:
  # A search with a bad token can find nothing and succeed. This request fails, so the last good copy stays.
  - name: projects
    description: The projects that are mirrored
    primary_key: _project
    for_each: {project: "${projects}"}
    endpoint: {path: "rest/api/3/project/{each.project}", one_record: true}

  - name: issues
    description: Issues, with their comments
    endpoint:
      path: rest/api/3/search/jql
      params: # A date would be read in the account's time zone, and milliseconds are not.
        jql: project = {resources.projects.id} AND updated >= {incremental.start_value} ORDER BY created ASC
        fields: "*navigable,comment,attachment"
        expand: changelog
        maxResults: 100
      data_selector: issues
      paginator: {type: cursor, cursor_path: nextPageToken, cursor_param: nextPageToken}
      incremental: {cursor_path: fields.updated, initial_value: 0, start_format: epoch_ms, lag: 300}
    document:
      id: key
      former_ids: changelog.histories.*.items.*.field=Key.fromString
      title: fields.summary
      body: fields.description
      body_format: adf
      url: self
      created: fields.created
      updated: fields.updated
      fields:
        type: fields.issuetype
        status: fields.status
        resolution: fields.resolution
        priority: fields.priority
        reporter: fields.reporter.displayName
        assignee: fields.assignee.displayName
        labels: fields.labels
        components: fields.components
        fix versions: fields.fixVersions
        parent: fields.parent.key
        attachments: fields.attachment.*.filename
        due: fields.duedate
        created: fields.created
        updated: fields.updated
      children: [{resource: comments, body_format: adf, author: author.displayName, created: created}]

  - name: comments
    description: Comments on issues
    parent_when: {path: fields.comment.total}
    endpoint:
      path: rest/api/3/issue/{resources.issues.id}/comment
      data_selector: comments
      paginator: {type: offset, offset_param: startAt, limit_param: maxResults, total_path: total}
      response_actions: [{action: ignore, status_code: 404}] # Deleted since it was listed.
