package api

import _ "embed"

// OpenAPI is the API's description, in YAML.
//
//go:embed openapi.yaml
var OpenAPI []byte
