package report

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
)

func openBrowser(t *testing.T) context.Context {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") != "" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip("this test needs chromium on the PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return ctx
}

func TestPageDrawsItsChartsAndMakesNoRequest(t *testing.T) {
	path := filepath.Join(t.TempDir(), "report.html")
	if err := os.WriteFile(path, must(HTML(OfRun(hostileRun()))), 0o600); err != nil {
		t.Fatal(err)
	}
	ctx := openBrowser(t)
	if err := chromedp.Do(ctx, chromedp.Navigate("about:blank")); err != nil {
		t.Fatal(err)
	}
	requests := chromedp.Events(ctx, network.RequestWillBeSent)
	if err := chromedp.Do(ctx, chromedp.Navigate("file://"+path)); err != nil {
		t.Fatal(err)
	}
	type seen struct {
		Verdict         string
		Charts, Scripts int
	}
	// A chart counts if it shows a mark in a colour of the palette, with some extent.
	page := must(chromedp.Run(ctx, chromedp.Evaluate[seen](`({
		Verdict: document.querySelector("h1").firstChild.textContent,
		Scripts: document.scripts.length,
		Charts: [...document.querySelectorAll("svg")].filter(svg => [...svg.querySelectorAll("path")].some(path => {
			const style = getComputedStyle(path);
			return path.getBoundingClientRect().width > 20 && [style.stroke, style.fill].some(c => ["rgb(0, 114, 178)", "rgb(207, 34, 46)"].includes(c));
		})).length,
	})`)))
	if page != (seen{Verdict: "FAIL", Charts: 7}) {
		t.Errorf("%+v", page)
	}

	// Requests come in order, so a second visit marks the end of the page's own.
	last := "file://" + path + "?again"
	if err := chromedp.Do(ctx, chromedp.Navigate(last)); err != nil {
		t.Fatal(err)
	}
	var urls []string
	for request, err := range requests {
		if err != nil {
			t.Fatal(err)
		}
		if request.Request.URL == last {
			break
		}
		urls = append(urls, request.Request.URL)
	}
	if len(urls) != 1 || urls[0] != "file://"+path {
		t.Errorf("requests: %v", urls)
	}
}
