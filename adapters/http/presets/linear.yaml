client:
  auth: {type: api_key, api_key: "${token}"}
  paginator:
    type: cursor
    cursor_path: data.page.pageInfo.endCursor
    has_more_path: data.page.pageInfo.hasNextPage
    cursor_body_path: variables.after
  error_when: ${errors}
  throttled_when: {path: errors.*.extensions.code, equals: RATELIMITED}

resources:
  - name: issues
    description: Issues, archived ones too, with their comments
    endpoint:
      <<: &graphql
        path: graphql
        method: POST
        data_selector: data.page.nodes
        incremental: {cursor_path: updatedAt, initial_value: "1970-01-01T00:00:00Z"}
      truncated_when: {path: data.page.nodes.*.labels.pageInfo.hasNextPage}
      json:
        variables:
          filter: {updatedAt: &since {gte: "{incremental.start_value}"}, team: "${team_filter}"}
          <<: &teams {teams: "${team_filter}", count: "${team_count}"}
        query: >-
          query($after: String, $filter: IssueFilter, $teams: TeamFilter, $count: Int) {
          teams(first: $count, filter: $teams, includeArchived: true) { nodes { key } }
          page: issues(first: 50, after: $after, filter: $filter, includeArchived: true, orderBy: createdAt) {
          nodes { id identifier previousIdentifiers number title description url priority priorityLabel estimate dueDate trashed
          createdAt updatedAt startedAt completedAt canceledAt archivedAt
          team { key name } state { name type } creator { id name } assignee { id name }
          project { id name } cycle { number } parent { identifier }
          labels(first: 50) { nodes { name } pageInfo { hasNextPage } } }
          pageInfo { hasNextPage endCursor } } }
    document:
      id: identifier
      former_ids: previousIdentifiers.*
      body: description
      url: url
      created: createdAt
      updated: updatedAt
      fields:
        state: state
        priority: priorityLabel
        team: team
        author: creator
        assignee: assignee
        labels: labels.nodes
        project: project
        cycle: cycle.number
        parent: parent.identifier
        estimate: estimate
        due: dueDate
        created: createdAt
        updated: updatedAt
        completed: completedAt
        archived: archivedAt
        trashed: trashed
      children: [{resource: comments, "on": {_issue_id: id}, created: createdAt}]

  - name: comments
    description: Comments on issues
    extract: {_issue_id: {path: issue.id, pattern: .+}}
    endpoint:
      <<: *graphql
      json:
        variables:
          filter: {updatedAt: *since, issue: {"null": false, team: "${team_filter}"}}
          <<: *teams
        query: >-
          query($after: String, $filter: CommentFilter, $teams: TeamFilter, $count: Int) {
          teams(first: $count, filter: $teams, includeArchived: true) { nodes { key } }
          page: comments(first: 100, after: $after, filter: $filter, includeArchived: true, orderBy: createdAt) {
          nodes { id body url createdAt updatedAt issue { id } user { id name } parent { id } }
          pageInfo { hasNextPage endCursor } } }
