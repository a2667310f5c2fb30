package httpserver

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/molecule-man/go-brrr"
	"github.com/valyala/fasthttp"
	"golang.org/x/sync/semaphore"
)

const (
	smallBodyBytes      = 32 << 10  // bodies up to this size reserve no memory and never wait
	mediumBodyBytes     = 512 << 10 // bodies up to this size have a separate budget, so large ones cannot block them
	mediumBudgetBytes   = 32 << 20
	minLargeBudgetBytes = 16 << 20         // the pipeline takes large bodies one or two at a time
	reserveTimeout      = 10 * time.Second // maximum wait for a memory reservation
)

// BodyReader reads request bodies up to a size limit, and bounds the total memory of concurrent large bodies.
// It is safe for concurrent use.
type BodyReader struct {
	limit         int
	medium, large *semaphore.Weighted
}

// NewBodyReader returns a reader of bodies of at most limit bytes, before and after decompression.
func NewBodyReader(limit int) *BodyReader {
	return &BodyReader{
		limit:  limit,
		medium: semaphore.NewWeighted(mediumBudgetBytes),
		large:  semaphore.NewWeighted(int64(max(minLargeBudgetBytes, 2*(limit+1)))),
	}
}

// Body is a buffered request body. The caller owns Bytes.
type Body struct {
	Bytes []byte

	budget        *semaphore.Weighted
	reservedBytes int
}

// Release returns the body's memory reservation to the budget.
func (b Body) Release() {
	if b.reservedBytes > 0 {
		b.budget.Release(int64(b.reservedBytes))
	}
}

// ReadRequest is [BodyReader.Read] for the body of an HTTP request.
func (b *BodyReader) ReadRequest(ctx *fasthttp.RequestCtx) (Body, *HTTPError) {
	header := &ctx.Request.Header
	return b.Read(ctx.RequestBodyStream(), header.ContentLength(), string(header.ContentEncoding()))
}

// Read reads a body of the declared size, which is negative if unknown, and decodes its Content-Encoding.
func (b *BodyReader) Read(r io.Reader, size int, encoding string) (Body, *HTTPError) {
	if size > b.limit {
		return Body{}, b.newTooLargeError("")
	}
	if r == nil || size == 0 {
		return Body{}, nil
	}
	switch encoding = strings.ToLower(encoding); encoding {
	case "", "identity", "none", "utf-8", "utf8": // some clients put their charset here
		return b.read(r, size, "")
	}
	newDecompressor := decompressors[encoding]
	if newDecompressor == nil {
		return Body{}, &HTTPError{
			Status: fasthttp.StatusUnsupportedMediaType, Code: "unsupported encoding",
			Message: fmt.Sprintf("Content-Encoding %.40q is not supported: send gzip, deflate, br, zstd, or no encoding", encoding),
		}
	}
	// Empty blocks inflate to nothing, so the compressed side needs a bound of its own.
	inflated, err := newDecompressor(io.LimitReader(r, int64(b.limit)))
	if err != nil {
		return Body{}, newReadError(err, fmt.Sprintf("Content-Encoding is %s, but the body is not valid %[1]s", encoding))
	}
	return b.read(inflated, -1, " after decompression")
}

// maxZstdWindowBytes is the limit that RFC 9659 sets for HTTP.
const maxZstdWindowBytes = 8 << 20

// decompressors are the readers of each Content-Encoding. None starts a goroutine, so none needs closing.
var decompressors = map[string]func(io.Reader) (io.Reader, error){
	"gzip":    func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
	"x-gzip":  func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
	"deflate": func(r io.Reader) (io.Reader, error) { return zlib.NewReader(r) },
	"br":      func(r io.Reader) (io.Reader, error) { return brrr.NewReader(r), nil },
	"zstd": func(r io.Reader) (io.Reader, error) {
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(maxZstdWindowBytes))
	},
}

// read reserves memory only after smallBodyBytes have arrived, so that Content-Length alone reserves nothing.
func (b *BodyReader) read(r io.Reader, size int, errorSuffix string) (Body, *HTTPError) {
	maxBytes := size
	if size < 0 {
		maxBytes = b.limit + 1 // the extra byte detects an oversized body
	}
	var body Body
	var err error
	body.Bytes, err = readUpTo(nil, r, min(maxBytes, smallBodyBytes), size >= 0)
	if err == nil && len(body.Bytes) == smallBodyBytes && maxBytes > smallBodyBytes {
		if body.budget = b.reserveMemory(maxBytes); body.budget == nil {
			return Body{}, NewUnavailableError("the memory budget for concurrent large request bodies is exhausted")
		}
		body.reservedBytes = maxBytes
		body.Bytes, err = readUpTo(body.Bytes, r, maxBytes, size >= 0)
	}
	switch {
	case err != nil:
		body.Release()
		return Body{}, newReadError(err, "the body is truncated or corrupt"+errorSuffix)
	case len(body.Bytes) > b.limit:
		body.Release()
		return Body{}, b.newTooLargeError(errorSuffix)
	case body.reservedBytes > len(body.Bytes):
		body.budget.Release(int64(body.reservedBytes - len(body.Bytes)))
		body.reservedBytes = len(body.Bytes)
	}
	return body, nil
}

// readUpTo appends from r to head until it has n bytes. An earlier EOF is an error only if exact is set.
func readUpTo(head []byte, r io.Reader, n int, exact bool) ([]byte, error) {
	if !exact {
		return io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(head), r), int64(n)))
	}
	buffer := make([]byte, n)
	_, err := io.ReadFull(r, buffer[copy(buffer, head):])
	return buffer, err
}

// reserveMemory acquires n bytes and returns their budget, or nil after reserveTimeout.
func (b *BodyReader) reserveMemory(n int) *semaphore.Weighted {
	budget := b.large
	if n <= mediumBodyBytes {
		budget = b.medium
	}
	ctx, cancel := context.WithTimeout(context.Background(), reserveTimeout)
	defer cancel()
	if budget.Acquire(ctx, int64(n)) != nil {
		return nil
	}
	return budget
}

func (b *BodyReader) newTooLargeError(errorSuffix string) *HTTPError {
	return &HTTPError{
		Status: fasthttp.StatusRequestEntityTooLarge, Code: "body too large",
		Message: fmt.Sprintf("the body is over the limit of %d bytes%s", b.limit, errorSuffix),
	}
}

// newReadError maps a read error to a 408 or 400. It omits err's text, which may quote the request.
func newReadError(err error, message string) *HTTPError {
	if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		return &HTTPError{Status: fasthttp.StatusRequestTimeout, Code: "request timeout", Message: "timed out reading the request"}
	}
	return &HTTPError{Status: fasthttp.StatusBadRequest, Code: "bad request", Message: message}
}
