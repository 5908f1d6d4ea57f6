// Grpchealth stands in for agnhost's grpc-health-checking on the local cluster, which has no
// registry. It takes the same arguments.
package main

import (
	"flag"
	"fmt"
	"log"
	"net"
	"os"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
)

func main() {
	if len(os.Args) < 2 || os.Args[1] != "grpc-health-checking" {
		log.Fatal("usage: grpchealth grpc-health-checking [--port N]")
	}
	flags := flag.NewFlagSet(os.Args[1], flag.ExitOnError)
	port := flags.Int("port", 5000, "the port to serve on")
	_ = flags.Parse(os.Args[2:]) // It exits on an error.

	listener, err := net.Listen("tcp", fmt.Sprint(":", *port))
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer()
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	log.Fatal(server.Serve(listener))
}
