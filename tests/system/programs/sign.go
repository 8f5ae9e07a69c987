// Usage: sign MODULE LABEL [pss]
//
// Signs standard input with SHA-256 through crypto11, from several goroutines at once, and prints
// each signature in hexadecimal.
package main

import (
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/ThalesIgnite/crypto11"
)

const callers = 8

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	module, label := os.Args[1], os.Args[2]
	var options crypto.SignerOpts = crypto.SHA256
	if len(os.Args) > 3 {
		options = &rsa.PSSOptions{Hash: crypto.SHA256, SaltLength: rsa.PSSSaltLengthEqualsHash}
	}
	digest := sha256.Sum256(must(io.ReadAll(os.Stdin)))

	token := must(crypto11.Configure(&crypto11.Config{Path: module, TokenLabel: label}))
	defer token.Close()
	key := must(token.FindKeyPair(nil, []byte(label)))
	if key == nil {
		log.Fatal("the token has no such key")
	}
	signatures := make(chan []byte)
	for i := 0; i < callers; i++ {
		go func() { signatures <- must(key.Sign(nil, digest[:], options)) }()
	}
	for i := 0; i < callers; i++ {
		fmt.Printf("%x\n", <-signatures)
	}
}
