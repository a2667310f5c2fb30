// Package packaging contains only tests. They check the binary's dependencies, and check the binary against the Dockerfile,
// the compose file, the commands and alert rules in the docs, and the data of earlier releases.
package packaging
