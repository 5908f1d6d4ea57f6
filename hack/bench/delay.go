package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// apiServer is the local cluster's, in its own network namespace.
const apiServer = "127.0.0.1:443"

// delayedKubeconfig returns a kubeconfig for a TCP relay that delays all requests to the API server.
func (b *bench) delayedKubeconfig(delay time.Duration) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client, delay)
		}
	}()
	path := filepath.Join(b.scratch, fmt.Sprint("kubeconfig-", delay))
	config, err := os.ReadFile(os.Getenv("KUBECONFIG"))
	if err == nil {
		err = os.WriteFile(path, []byte(strings.ReplaceAll(string(config), apiServer, listener.Addr().String())), 0o600)
	}
	if err != nil {
		log.Fatal(err)
	}
	return path
}

// relay delays each chunk from its arrival, so that the delays do not add up.
func relay(client net.Conn, delay time.Duration) {
	defer client.Close()
	server, err := net.Dial("tcp", apiServer)
	if err != nil {
		return
	}
	type chunk struct {
		data []byte
		due  time.Time
	}
	chunks := make(chan chunk, 4096)
	go func() {
		defer server.Close()
		for p := range chunks {
			time.Sleep(time.Until(p.due))
			_, _ = server.Write(p.data) // The copy below ends on a broken connection.
		}
	}()
	go func() {
		defer close(chunks)
		for {
			data := make([]byte, 8<<10)
			n, err := client.Read(data)
			if err != nil {
				return
			}
			chunks <- chunk{data[:n], time.Now().Add(delay)}
		}
	}()
	_, _ = io.Copy(client, server)
}
