// Faultproxy sits between a real kubelet and containerd, and makes the runtime lie as Kata has.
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
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"podchurn/hack/fault"
)

func main() {
	if slices.Contains(os.Environ(), fault.StandIn) {
		time.Sleep(time.Hour)
		return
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
	l := newLiar(runtime, folder)
	return grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(stream)
		return l.handle(method, stream)
	})).Serve(listener)
}

// relay answers one unary call. lie may call forward, and change what goes in and what comes out.
func relay[Request, Reply any, RequestPtr message[Request], ReplyPtr message[Reply]](
	runtime *grpc.ClientConn, method string, stream grpc.ServerStream,
	lie func(ctx context.Context, request RequestPtr, reply ReplyPtr, forward func() error) error,
) error {
	ctx, request, reply := stream.Context(), RequestPtr(new(Request)), ReplyPtr(new(Reply))
	if err := stream.RecvMsg(request); err != nil {
		return err
	}
	if err := lie(ctx, request, reply, func() error { return runtime.Invoke(ctx, method, request, reply) }); err != nil {
		return err
	}
	return stream.SendMsg(reply)
}

type message[T any] interface {
	*T
	proto.Message
}

// passOn works for any call, since an Empty keeps the fields that it does not know.
func passOn(_ context.Context, _, _ *emptypb.Empty, forward func() error) error { return forward() }

func pause(ctx context.Context, length time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, length)
	defer cancel()
	<-ctx.Done()
}
