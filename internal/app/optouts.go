package app

import (
	"context"
	"fmt"

	"github.com/tidings/tidings/internal/optout/archive"
)

// startOptOutArchive restores the opt-outs that only SQL has, before any stage of this process can send.
func (s *Service) startOptOutArchive(ctx context.Context) (*archive.Archive, error) {
	optOuts := &archive.Archive{Registry: s.pipeline.OptOuts, Store: s.store, Log: s.opts.Log}
	if err := optOuts.Restore(ctx); err != nil {
		return nil, fmt.Errorf("restore the opt-outs: %w", err)
	}
	s.startWorker(optOuts.Run)
	return optOuts, nil
}
