package kblock_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/unjam-dev/unjam/kblock"
)

func Example() {
	root, _ := os.MkdirTemp("", "wiki")
	lock, err := kblock.Acquire(context.Background(), root, kblock.Options{Label: "nightly import"})
	if err != nil {
		log.Fatal(err)
	}

	_, err = kblock.Acquire(context.Background(), root, kblock.Options{})
	if busy, ok := errors.AsType[*kblock.BusyError](err); ok {
		fmt.Println("held by", busy.Label)
	}

	if err := errors.Join(lock.Release(), os.RemoveAll(root)); err != nil {
		log.Fatal(err)
	}
	// Output: held by nightly import
}
