// Faultproxy sits between a real kubelet and containerd, and injects faults that Kata has had into CRI calls.
// It is a test tool, and no part of podchurn.
//
//	faultproxy LISTEN_SOCKET CONTAINERD_SOCKET FAULTS_FOLDER
//
// Package fault describes the files in the folder. They are read on every call.
package main

import (
	"context"
	"errors"
	"io/fs"
	"log"
	"net"
	"os"
	"time"

	"podchurn/hack/fault"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
)

func main() {
	if growth := os.Getenv(fault.StandIn); growth != "" {
		log.Fatal(standIn(growth))
	}
	if len(os.Args) != 4 {
		log.Fatal("usage: faultproxy LISTEN_SOCKET CONTAINERD_SOCKET FAULTS_FOLDER")
	}
	log.Fatal(serve(os.Args[1], os.Args[2], os.Args[3]))
}

func serve(socket, runtimeSocket, folder string) error {
	const maxMessage = 64 << 20
	runtime, err := grpc.NewClient("unix://"+runtimeSocket,
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessage)))
	if err != nil {
		return err
	}
	if err := os.Remove(socket); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	p := newProxy(runtime, folder)
	return grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(stream)
		return p.handle(method, stream)
	})).Serve(listener)
}

// relay answers one unary call. intercept may call forward, and change the request and the reply.
func relay[Request, Reply any, RequestPtr message[Request], ReplyPtr message[Reply]](
	runtime *grpc.ClientConn, method string, stream grpc.ServerStream,
	intercept func(ctx context.Context, request RequestPtr, reply ReplyPtr, forward func() error) error,
) error {
	ctx := stream.Context()
	request := RequestPtr(new(Request))
	reply := ReplyPtr(new(Reply))
	if err := stream.RecvMsg(request); err != nil {
		return err
	}
	forward := func() error { return runtime.Invoke(ctx, method, request, reply) }
	if err := intercept(ctx, request, reply, forward); err != nil {
		return err
	}
	return stream.SendMsg(reply)
}

type message[T any] interface {
	*T
	proto.Message
}

// passThrough works for any call, since an Empty keeps the fields that it does not know.
func passThrough(_ context.Context, _, _ *emptypb.Empty, forward func() error) error {
	return forward()
}

func sleep(ctx context.Context, length time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, length)
	defer cancel()
	<-ctx.Done()
}
