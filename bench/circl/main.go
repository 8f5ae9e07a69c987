// Times a 2-of-3 signature with CIRCL's tss/rsa: one thread, no network, no blinding.
//
// Usage: circl PKCS8_KEY SECONDS. It prints median CPU times in seconds, as JSON.
package main

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"log"
	"os"
	"runtime"
	"slices"
	"strconv"
	"time"

	tss "github.com/cloudflare/circl/tss/rsa"
	"golang.org/x/sys/unix"
)

const players, threshold = 3, 2

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func threadSeconds() float64 {
	var now unix.Timespec
	check(unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now))
	return float64(now.Nano()) / 1e9
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

func loadKey(path string) *rsa.PrivateKey {
	if block, _ := pem.Decode(must(os.ReadFile(path))); block != nil {
		if key, ok := must(x509.ParsePKCS8PrivateKey(block.Bytes)).(*rsa.PrivateKey); ok {
			return key
		}
	}
	log.Fatalf("%s is not an RSA key in PEM", path)
	return nil
}

func timeSignature(public *rsa.PublicKey, shares []tss.KeyShare) (signing, combining float64) {
	message := []byte(rand.Text())
	padded := must(tss.PadHash(tss.PKCS1v15Padder{}, crypto.SHA256, public, message))
	parts := make([]tss.SignShare, threshold)
	started := threadSeconds()
	for i := range parts {
		parts[i] = must(shares[i].Sign(nil, public, padded, false))
	}
	signed := threadSeconds()
	signature := must(tss.CombineSignShares(public, players, threshold, parts, padded))
	combined := threadSeconds()
	digest := sha256.Sum256(message)
	check(rsa.VerifyPKCS1v15(public, crypto.SHA256, digest[:], signature))
	return signed - started, combined - signed
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: circl PKCS8_KEY SECONDS")
	}
	runtime.LockOSThread()
	key := loadKey(os.Args[1])
	seconds := must(strconv.ParseFloat(os.Args[2], 64))
	shares := must(tss.Deal(rand.Reader, players, threshold, key, true))
	var signing, combining []float64
	for started := time.Now(); len(signing) == 0 || time.Since(started).Seconds() < seconds; {
		sign, combine := timeSignature(&key.PublicKey, shares)
		signing, combining = append(signing, sign), append(combining, combine)
	}
	times := map[string]float64{"signing": median(signing), "combining": median(combining)}
	check(json.NewEncoder(os.Stdout).Encode(times))
}
