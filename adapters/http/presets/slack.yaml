client:
  auth: {type: bearer, token: "${token}"}
  paginator: {type: cursor, cursor_path: response_metadata.next_cursor, cursor_param: cursor, has_more_path: has_more}
  error_when: {path: ok, equals: false, message_path: error}
  throttled_when: {path: error, equals: ratelimited}
  rate: {limit: 100, interval: 60}

resources:
  - name: users
    description: The workspace's people and bots
    endpoint: {path: users.list, method: POST, form: {limit: 500}, data_selector: members}

  - name: channels
    description: Channels, with their topics. Only those that the token reads have messages
    endpoint:
      path: conversations.list
      method: POST
      form: {limit: 999, types: "${types}"}
      data_selector: channels

  # Not incremental: a reply does not move its parent, so only the whole history shows which old threads grew.
  - name: messages
    description: Each channel's messages day by day, with threads inline
    primary_key: ts
    parent_when: ${is_wanted}
    skip_when: {path: subtype, equals: thread_broadcast} # It shows in its thread.
    endpoint:
      path: conversations.history
      method: POST
      form: {channel: "{resources.channels.id}", limit: 999}
      data_selector: messages
      withheld_when: ${is_limited}
    document:
      <<: &message
        body: text
        body_format: slack
        author: user|username|bot_profile.name|bot_id
        created: ts
        fields:
          files: files.*.name
          blocks: blocks.*.text.text # Not rich text, which repeats the body.
          block fields: blocks.*.fields.*.text
          context: blocks.*.type=context.elements.*.text
          attachment titles: attachments.*.title
          attachment intros: attachments.*.pretext
          attachments: attachments.*.text|attachments.*.fallback
          attachment fields: attachments.*.fields.*.value
          attachment blocks: attachments.*.blocks.*.text.text
          reactions: reactions.*.name
      daily: true
      names: {users: real_name|profile.real_name|name, channels: name}
      children: [{<<: *message, resource: replies, label: Reply}]

  - name: replies
    description: Replies in threads
    primary_key: ts
    parent_when: {path: reply_count}
    refetch: on_parent_change
    skip_when: [{path: ts, same_as: thread_ts}, {path: reply_count}] # The parent comes too.
    endpoint:
      path: conversations.replies
      method: POST
      form: {channel: "{resources.messages._channels_id}", ts: "{resources.messages.ts}", limit: 999}
      data_selector: messages
      response_actions: [{action: ignore, content: thread_not_found}]
