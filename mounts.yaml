# The demo: a shop's database, its issue tracker and its coding agent's sessions. Run ./scripts/demo.
# Relative paths start at this file. A variable can have a default, which follows its name after ":-".
sources:
  # A table is a folder with a README, schema.sql and rows/*.jsonl.
  shop:
    type: database
    url: examples/demo/shop.db # Built from shop.sql. A postgresql:// URL works too.
    description: Customers, products, orders, payments and refunds of a tea shop.

  # An API is copied to a local mirror, so grep sends no request for each file. See docs/http.md.
  tracker:
    type: http
    description: The shop's bug reports and feature requests.
    ttl: 1m # A read after this long fetches again.
    client:
      base_url: "http://127.0.0.1:${DEMO_PORT:-8765}/api/" # examples/demo/api.py
      auth: {type: bearer, token: "${DEMO_TOKEN:-demo-tracker-token}"}
      paginator: {type: header_link}
    resources:
      - name: issues
        description: Bugs and requests, with their cause and fix once closed.
        primary_key: id
        endpoint: {path: issues, data_selector: items}
        document: {title: title, body: body} # One Markdown file for each record.
      - name: labels # With no `document`, a resource is a table.
        description: What each label means.
        primary_key: name
        endpoint: {path: labels, data_selector: items}

  # Transcripts become Markdown pages. Add ~/.claude/projects to read your own.
  history:
    type: sessions
    description: Coding agent sessions on the shop's code.
    paths: [examples/demo/sessions]

  # A folder's files keep their bytes, and its data files are also SQL tables: exports.stock.
  exports:
    type: files
    path: examples/demo/exports
    description: The warehouse's stock count.
    trust: trusted
