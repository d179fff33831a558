client:
  auth: ${auth}
  headers: {Accept: application/vnd.github+json, X-GitHub-Api-Version: "2022-11-28"}
  paginator: {type: header_link}
  throttled_when: {path: message, contains: rate limit}
  backoff: 60 # GitHub may ban a client that tries again sooner.
  rate: {limit: 800, interval: 60}

resources:
  - name: issues
    description: Issues, open and closed, with their comments
    primary_key: number
    for_each: &repos {repo: "${repos}"}
    skip_when: {path: pull_request}
    endpoint:
      path: repos/{each.repo}/issues
      params: {state: all, sort: created, direction: asc, per_page: 100} # An edit cannot move a record in this order.
      incremental: {cursor_path: updated_at, start_param: since}
      response_actions: [{action: ignore, status_code: 410}] # Issues are turned off.
    document:
      fields:
        state: state
        reason: state_reason
        author: user
        assignees: assignees
        labels: labels
        milestone: milestone.title
        created: created_at
        updated: updated_at
        closed: closed_at
      children:
        - &comments {resource: comments, "on": {_number: number}}

  - name: pulls
    description: Pull requests, with their comments and reviews
    primary_key: number
    for_each: *repos
    endpoint:
      path: repos/{each.repo}/pulls
      params: {state: all, sort: updated, direction: desc, per_page: 100}
      incremental: {cursor_path: updated_at, row_order: desc} # It takes no `since`.
    document:
      fields:
        state: state
        draft: draft
        author: user
        from: head.label|head.ref
        into: base.ref
        assignees: assignees
        reviewers: requested_reviewers
        labels: labels
        milestone: milestone.title
        created: created_at
        updated: updated_at
        merged: merged_at
        closed: closed_at
      children:
        - *comments
        - {resource: reviews, label: Review, created: submitted_at, fields: {verdict: state}}
        - resource: review_comments
          label: Review comment
          "on": ${review_comments_on}
          fields: {file: path, line: "${line}"}

  - name: comments
    description: Comments on issues and pull requests
    for_each: *repos
    extract: &number {_number: {path: issue_url|pull_request_url, pattern: '/(\d+)$'}}
    endpoint:
      <<: &oldest_first # GitHub will not page to the end of a long list, but it can start from a later time.
        params: {sort: updated, direction: asc, per_page: 100}
        incremental: {cursor_path: updated_at, start_param: since, row_order: asc}
      path: repos/{each.repo}/issues/comments

  - name: reviews
    description: Reviews of pull requests
    endpoint:
      path: repos/{each.repo}/pulls/{resources.pulls.number}/reviews
      params: {per_page: 100}
      response_actions: [{action: ignore, status_code: 404}] # Deleted since it was listed.

  - name: review_comments
    description: Comments on lines of pull requests
    for_each: *repos
    extract: *number
    endpoint:
      <<: *oldest_first
      path: repos/{each.repo}/pulls/comments
