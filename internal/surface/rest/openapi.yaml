openapi: 3.0.3
info:
  title: Postern
  version: "1"
  description: >-
    Calls checkpoints through the same checks as MCP. A refusal is an RFC 9457 problem: branch on its code.
    A service's own error is no refusal, but a command whose status is failed.
  license: {name: Apache-2.0}
servers: [{url: /}]
security: [{delegation: []}]

paths:
  /v1/checkpoints:
    get:
      operationId: listCheckpoints
      summary: Lists what this token could be allowed to call.
      responses:
        "200":
          description: The checkpoints.
          content:
            application/json:
              schema:
                type: object
                required: [checkpoints]
                properties:
                  checkpoints: {type: array, items: {$ref: "#/components/schemas/Checkpoint"}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/invoke:
    post:
      operationId: invoke
      summary: Runs a checkpoint.
      parameters:
        - name: Idempotency-Key
          in: header
          description: The request key, of up to 255 bytes. The same key and input never run twice.
          schema: {type: string}
        - {name: traceparent, in: header, description: W3C trace context., schema: {type: string}}
        - {name: Postern-Client, in: header, description: The declared originator. It can only select stricter rules., schema: {type: string}}
        - {name: Postern-Assertion, in: header, description: From a service that calls on behalf of the call that it is serving., schema: {type: string}}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [checkpoint]
              additionalProperties: false
              properties:
                checkpoint: {type: string, description: An exact version., example: shop/refund@1}
                input: {type: object, additionalProperties: true, description: As the checkpoint's inputSchema says. Empty if left out.}
      responses:
        "200": {$ref: "#/components/responses/Command"}
        "202": {$ref: "#/components/responses/Held"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/commands:
    get:
      operationId: findCommand
      summary: Gives the command that used a request key.
      description: Asking about a key that no call has used closes it, so that a delayed call can no longer run.
      parameters: [{name: key, in: query, required: true, schema: {type: string}}]
      responses:
        "200": {$ref: "#/components/responses/Command"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/commands/{id}:
    parameters: [{$ref: "#/components/parameters/Command"}]
    get:
      operationId: getCommand
      summary: Gives a command's status and stored result. It runs nothing.
      responses:
        "200": {$ref: "#/components/responses/Command"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/commands/{id}/resume:
    parameters: [{$ref: "#/components/parameters/Command"}]
    post:
      operationId: resumeCommand
      summary: Runs a held command with its stored input, after a fresh decision.
      parameters:
        - {name: wait, in: query, description: Seconds to wait for a person's answer., schema: {type: number, minimum: 0, maximum: 50}}
      responses:
        "200": {$ref: "#/components/responses/Command"}
        "202": {$ref: "#/components/responses/Held"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/commands/{id}/cancel:
    parameters: [{$ref: "#/components/parameters/Command"}]
    post:
      operationId: cancelCommand
      summary: Withdraws a held command, so that it never runs.
      responses:
        "200": {$ref: "#/components/responses/Command"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/services/{service}/checkpoints:
    post:
      operationId: publish
      summary: Publishes versions of a native service's checkpoints. It exposes nothing.
      description: The same content again is harmless. Other content under a published version is refused with version_conflict.
      security: [{publisher: []}]
      parameters: [{name: service, in: path, required: true, schema: {type: string}}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [checkpoints]
              properties:
                checkpoints: {type: array, items: {$ref: "#/components/schemas/Publication"}}
      responses:
        "200":
          description: They are kept, for an operator to pin.
          content:
            application/json:
              schema:
                type: object
                required: [added]
                properties:
                  added: {type: integer, description: How many versions are new.}
        default: {$ref: "#/components/responses/Problem"}
  /v1/keys:
    get:
      operationId: getKeys
      summary: Gives the keys that verify Postern's assertions.
      security: []
      responses:
        "200":
          description: A JSON Web Key Set.
          content:
            application/jwk-set+json:
              schema:
                type: object
                required: [keys]
                properties:
                  keys: {type: array, items: {type: object}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/openapi.json:
    get:
      operationId: getDocument
      summary: Gives this document.
      security: []
      responses:
        "200": {description: This document., content: {application/json: {schema: {type: object}}}}
  /healthz:
    get:
      operationId: getHealth
      summary: Says that the process is alive.
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}
  /readyz:
    get:
      operationId: getReadiness
      summary: Says whether Postern can decide and record, and has tried every service once.
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}
        "503": {$ref: "#/components/responses/Text"}

components:
  securitySchemes:
    delegation: {type: http, scheme: bearer, description: "An agent's token, from `postern token create` or OAuth."}
    publisher: {type: http, scheme: bearer, description: "A native service's token, from `postern publisher create`."}
  parameters:
    Command: {name: id, in: path, required: true, description: The command's handle., schema: {type: string}}
  headers:
    Warning: {description: The token expires soon., schema: {type: string}}
  responses:
    Command:
      description: The command. One that has ended with no result has code and detail in its place.
      headers:
        Idempotent-Replayed: {description: The result is a stored one. Nothing ran now., schema: {type: boolean}}
        Postern-Warning: {$ref: "#/components/headers/Warning"}
      content: {application/json: {schema: {$ref: "#/components/schemas/Command"}}}
    Held:
      description: The command has not run. Resume it when a person has acted at url.
      headers:
        Location: {description: The command., schema: {type: string}}
        Postern-Warning: {$ref: "#/components/headers/Warning"}
      content: {application/json: {schema: {$ref: "#/components/schemas/Held"}}}
    Problem:
      description: A refusal. Its detail says whether the call ran.
      headers:
        Retry-After: {description: Seconds to wait before trying again., schema: {type: integer}}
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
    Text:
      description: A line for people.
      content: {text/plain: {schema: {type: string}}}
  schemas:
    Effect: {type: string, enum: [read, write, destructive]}
    Risk: {type: string, enum: [low, medium, high, critical]}
    Status:
      type: string
      enum: [pending, running, succeeded, failed, indeterminate, refused]
      description: An indeterminate command is a write that may or may not have happened. It is never sent again.
    Checkpoint:
      type: object
      required: [checkpoint, effect, risk, tool]
      properties:
        checkpoint: {type: string, example: shop/refund@1}
        effect: {$ref: "#/components/schemas/Effect"}
        risk: {$ref: "#/components/schemas/Risk"}
        tool: {type: object, additionalProperties: true, description: The pinned definition as an MCP client sees it.}
    Command:
      type: object
      required: [status]
      properties:
        command: {type: string, description: The handle.}
        status: {$ref: "#/components/schemas/Status"}
        checkpoint: {type: string}
        trace: {type: string}
        code: {type: string}
        detail: {type: string}
        fault: {type: boolean, description: The result is an MCP service's JSON-RPC error object.}
        untrusted: {type: boolean, description: The result may hold text that a stranger wrote.}
        result: {nullable: true, description: "The service's own, after policy's filters. It can be any JSON value."}
    Held:
      type: object
      required: [code, detail]
      properties:
        code: {type: string, enum: [approval_required, authentication_required]}
        command: {type: string}
        status: {$ref: "#/components/schemas/Status"}
        detail: {type: string}
        url: {type: string}
        deadline: {type: string, format: date-time}
        retry_after: {type: integer}
    Problem:
      type: object
      required: [type, status, title, code, detail]
      properties:
        type: {type: string}
        status: {type: integer}
        title: {type: string}
        code: {type: string, description: "Stable. The manual's page on the HTTP API lists them.", example: denied}
        detail: {type: string}
        command: {type: string}
        command_status: {$ref: "#/components/schemas/Status"}
        earlier: {type: string, description: The command that this one repeats or conflicts with.}
        url: {type: string}
        deadline: {type: string, format: date-time}
        retry_after: {type: integer}
    Publication:
      type: object
      required: [name, version, inputSchema]
      properties:
        name: {type: string}
        version: {type: integer, minimum: 1}
        description: {type: string}
        inputSchema: {type: object, additionalProperties: true}
        outputSchema: {type: object, additionalProperties: true}
        effect: {$ref: "#/components/schemas/Effect"}
        risk: {$ref: "#/components/schemas/Risk"}
        resource: {type: array, items: {type: string}, description: "Templates, such as orders/{id}."}
        repeatable: {type: boolean}
        summary: {type: string}
