# Amends slack.yaml: between full passes, read only the last `window` of each channel.
resources:
  - name: messages
    endpoint:
      form: {channel: "{resources.channels.id}", limit: 999, oldest: "{incremental.start_value}"}
      incremental: {cursor_path: ts, initial_value: 0, start_format: epoch, lag: "${window}"}
