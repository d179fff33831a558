# Where Gitea differs from github.yaml. It sends no Link header with comments or reviews.
resources:
  - name: issues
    endpoint:
      params: {state: all, type: issues, limit: 100}

  - name: pulls
    endpoint:
      params: {state: all, sort: recentupdate, limit: 100}

  - name: comments
    endpoint:
      <<: &numbered
        params: {limit: 100}
        paginator: {type: page_number, base_page: 1}
      incremental: {cursor_path: updated_at, start_param: since} # They come in the order of their creation.

  - name: reviews
    endpoint: *numbered

  - name: review_comments # It lists these only review by review.
    for_each: {}
    parent_when: {path: comments_count}
    refetch: on_parent_change
    endpoint:
      path: repos/{each.repo}/pulls/{resources.reviews._pulls_number}/reviews/{resources.reviews.id}/comments
      params: {}
      paginator: {type: single_page}
      incremental: null
