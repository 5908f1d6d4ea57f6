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

// delayedKubeconfig leads to the API server through a relay that holds all requests back.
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

// relay delays each piece from when it came, so that pieces do not wait for each other.
func relay(client net.Conn, delay time.Duration) {
	defer client.Close()
	server, err := net.Dial("tcp", apiServer)
	if err != nil {
		return
	}
	type piece struct {
		data []byte
		due  time.Time
	}
	pieces := make(chan piece, 4096)
	go func() {
		defer server.Close()
		for p := range pieces {
			time.Sleep(time.Until(p.due))
			_, _ = server.Write(p.data) // The copy below ends on a broken connection.
		}
	}()
	go func() {
		defer close(pieces)
		for {
			data := make([]byte, 8<<10)
			n, err := client.Read(data)
			if err != nil {
				return
			}
			pieces <- piece{data[:n], time.Now().Add(delay)}
		}
	}()
	_, _ = io.Copy(client, server)
}
