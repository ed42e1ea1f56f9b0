// append_log FILE SYNC_INTERVAL: hashes and appends entries, with a sync after every SYNC_INTERVAL of them.
package main

import (
	"crypto/sha512"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"
)

func checkError(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	syncInterval, err := strconv.Atoi(os.Args[2])
	checkError(err)
	file, err := os.Create(os.Args[1])
	checkError(err)
	payload := make([]byte, 2<<20)
	var fileTime time.Duration
	for count := 1; count <= 120; count++ {
		digest := sha512.Sum512(payload)
		copy(payload, digest[:])
		start := time.Now()
		_, err = file.Write(payload[:16<<10])
		checkError(err)
		if count%syncInterval == 0 {
			checkError(file.Sync())
		}
		fileTime += time.Since(start)
	}
	fmt.Println("timer", fileTime.Seconds())
}
