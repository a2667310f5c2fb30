package kv

import (
	"context"
	"slices"
)

// The server keeps a bucket in files of blockBytes, and leaves replaced values in a file until it deletes the whole file.
const (
	blockBytes   = 4 << 20
	paddingBytes = 1 << 20
)

// StartNewBlock writes padding until the server begins a new file, and returns the last revision, which is 0 if nothing was ever written.
// If the caller then writes every live value again and calls [Bucket.PurgeThrough], no file has an earlier value.
func (b *Bucket) StartNewBlock(ctx context.Context) (revision uint64, err error) {
	info, err := b.Stream.GetInfo(ctx, "")
	if err != nil || info.State.LastSeq == 0 {
		return 0, err
	}
	padding := Write{Key: anchorKey, Value: make([]byte, paddingBytes)}
	if err := b.Put(ctx, slices.Repeat([]Write{padding}, blockBytes/paddingBytes)...); err != nil {
		return 0, err
	}
	if info, err = b.Stream.GetInfo(ctx, ""); err != nil {
		return 0, err
	}
	return info.State.LastSeq, nil
}
