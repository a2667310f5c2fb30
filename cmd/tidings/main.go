// Command tidings is a self-hosted notification gateway: the service, its console and its client commands.
package main

import "github.com/tidings/tidings/internal/cli"

// version is set by the release build.
var version string

func main() { cli.Main(version) }
