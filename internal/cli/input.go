package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/tidings/tidings/internal/platform/text"
)

// readInput reads a file, or standard input for "-".
func readInput(ctx context.Context, path string) ([]byte, error) {
	if path != "-" {
		return os.ReadFile(path)
	}
	return readWithContext(ctx, func() ([]byte, error) { return io.ReadAll(os.Stdin) })
}

// promptConfirmation prints question, and returns an error unless the user enters yes.
func promptConfirmation(ctx context.Context, question string) error {
	fmt.Fprint(os.Stderr, text.ReplaceControls(question), " (y/N) ")
	input, err := readWithContext(ctx, func() (string, error) { return bufio.NewReader(os.Stdin).ReadString('\n') })
	if err != nil || !strings.HasPrefix(strings.ToLower(input), "y") {
		return errors.New("not confirmed; nothing was changed")
	}
	return nil
}

// readWithContext returns early when ctx is done. Main handles SIGINT, so the signal does not end a blocked read.
func readWithContext[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var value, zero T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return zero, context.Cause(ctx)
	}
}
