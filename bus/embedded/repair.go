package embedded

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/nats-io/nats-server/v2/server"
)

// NATS can neither create nor delete a consumer whose state file is damaged, so its directory is removed here.
// Its reader then creates it again, and gets every message that the stream still has.

// listConsumerDirs returns the consumers' directories, as slash-separated paths within Options.Dir.
func listConsumerDirs(opts Options, stream string) []string {
	dirs, _ := fs.Glob(os.DirFS(opts.Dir), path.Join("jetstream", accountName, "streams", stream, "obs", "*")) // the pattern is valid
	return dirs
}

func removeConsumerDir(opts Options, dir string) error {
	opts.Log.Warn("a consumer's state is damaged and will be rebuilt; some messages may be sent again", "directory", dir)
	return os.RemoveAll(filepath.Join(opts.Dir, dir))
}

// removeTruncatedConsumers runs before the server starts. The server accepts a state file that ends
// before its list of unacknowledged messages, and would never deliver those messages again.
func removeTruncatedConsumers(opts Options) error {
	for _, dir := range listConsumerDirs(opts, "*") {
		state, err := os.ReadFile(filepath.Join(opts.Dir, dir, "o.dat"))
		if err != nil || !isStateTruncated(state) { // a new consumer has no state file
			continue
		}
		if err := removeConsumerDir(opts, dir); err != nil {
			return err
		}
	}
	return nil
}

// isStateTruncated checks for the header and the varints that every state has: four sequences and two list lengths.
func isStateTruncated(state []byte) bool {
	const headerSize, minVarintCount = 2, 6
	varintCount := 0
	for _, b := range state[min(headerSize, len(state)):] {
		if b < 0x80 { // the last byte of a varint
			varintCount++
		}
	}
	return varintCount < minVarintCount
}

// removeUnloadedConsumers runs after the server has recovered its streams, and before any client connects.
func removeUnloadedConsumers(nats *server.Server, opts Options) error {
	info, err := nats.JszAccount(&server.JSzOptions{Account: accountName, Streams: true, Consumer: true})
	if err != nil {
		return err
	}
	for _, stream := range info.Streams {
		isLoaded := map[string]bool{}
		for _, consumer := range stream.Consumer {
			isLoaded[consumer.Name] = true
		}
		for _, dir := range listConsumerDirs(opts, stream.Name) {
			if isLoaded[path.Base(dir)] {
				continue
			}
			if err := removeConsumerDir(opts, dir); err != nil {
				return err
			}
		}
	}
	return nil
}
