accounts:
  me: {}
  lead: {groups: [reviewers]}

services:
  jupyter:
    openapi:
      spec: http://127.0.0.1:8888/api/spec.yaml # the server's own document
      url: http://127.0.0.1:8888
      headers: {Authorization: "token ${JUPYTER_TOKEN}"}
      allow_slashes: [path]
    checkpoints:
      put_api_contents_by_path: {summary: "Save {path}"}

# Kernels and terminals run code, and are not exposed.
expose:
  - checkpoints: [jupyter/get_api_contents_by_path, jupyter/put_api_contents_by_path]
    via: [mcp, http]

entitle:
  - to: ["account:me"]
    checkpoints: ["jupyter/*"]

layers:
  - name: notebooks
    rules:
      - id: published
        checkpoints: [jupyter/put_api_contents_by_path]
        resources: ["api/contents/published/**"]
        deny: Published work is not changed. Save a copy under drafts.
      - id: review
        checkpoints: [jupyter/put_api_contents_by_path]
        require: {approval: {by: ["group:reviewers"]}, mode: single-use}
