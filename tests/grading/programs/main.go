package main

import (
	"bytes"
	"fmt"
)

func main() {
	var mode string
	fmt.Scan(&mode)
	if mode == "crash" {
		panic(mode)
	}
	for mode == "loop" {
	}
	for kept := [][]byte{}; mode == "hog"; {
		kept = append(kept, bytes.Repeat([]byte{1}, 8<<20))
	}
	fmt.Println(mode)
}
