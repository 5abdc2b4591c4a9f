package transport

import (
	"context"
	"net/http"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

const (
	firstWait = 200 * time.Millisecond
	// longestWait also caps Retry-After, which the library would obey for hours.
	longestWait = 5 * time.Second
)

func retrying(once http.RoundTripper, retries int) http.RoundTripper {
	return &retryablehttp.RoundTripper{Client: &retryablehttp.Client{
		HTTPClient: &http.Client{
			Transport: once,
			// Redirects belong to the outer client, which checks their origin.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		RetryMax:     retries,
		RetryWaitMin: firstWait,
		RetryWaitMax: longestWait,
		CheckRetry:   shouldRetry,
		Backoff:      backoff,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}}
}

func shouldRetry(ctx context.Context, resp *http.Response, err error) (bool, error) {
	// The library's policy would return an error beside the response, whose body then leaks.
	if ctx.Err() != nil {
		return false, nil //nolint:nilerr // the caller gets the try's own response or error
	}
	return retryablehttp.DefaultRetryPolicy(context.WithoutCancel(ctx), resp, err)
}

func backoff(shortest, longest time.Duration, attempt int, resp *http.Response) time.Duration {
	wait := retryablehttp.DefaultBackoff(shortest, longest, attempt, resp)
	if wait < 0 { // a Retry-After that overflowed
		return longest
	}
	return min(wait, longest)
}
