package mcpwire

import "slices"

// Protocol versions that matter by name.
const (
	Modern = "2026-07-28" // no handshake: each request carries its version and capabilities in _meta
	Legacy = "2025-11-25" // the newest version that opens with initialize
)

// Versions lists every version that Postern speaks, newest first.
var Versions = []string{Modern, Legacy, "2025-06-18", "2025-03-26", "2024-11-05"}

// Supported reports whether Postern speaks version.
func Supported(version string) bool { return slices.Contains(Versions, version) }

// IsModern reports whether version belongs to the era without a handshake. Versions are dates, and sort as text.
func IsModern(version string) bool { return version >= Modern }

// Members of _meta that belong to the modern era.
const (
	MetaProtocolVersion    = "io.modelcontextprotocol/protocolVersion"
	MetaClientInfo         = "io.modelcontextprotocol/clientInfo"
	MetaClientCapabilities = "io.modelcontextprotocol/clientCapabilities"
	MetaServerInfo         = "io.modelcontextprotocol/serverInfo"
	MetaLogLevel           = "io.modelcontextprotocol/logLevel"
	MetaSubscriptionID     = "io.modelcontextprotocol/subscriptionId"
)

// Error codes of JSON-RPC and MCP.
const (
	CodeParse              = -32700
	CodeInvalidRequest     = -32600
	CodeMethodNotFound     = -32601
	CodeInvalidParams      = -32602
	CodeInternal           = -32603
	CodeHeaderMismatch     = -32020
	CodeMissingCapability  = -32021
	CodeUnsupportedVersion = -32022 // data: {"supported": [...], "requested": "..."}
)
