// Command page serves its one argument on port 8080, and fails without one. It is a web server for clusters that can pull none.
package main

import (
	"html"
	"io"
	"log"
	"net/http"
	"os"
	"time"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: page TEXT")
	}
	server := http.Server{Addr: ":8080", ReadTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, html.EscapeString(os.Args[1]))
	})}
	log.Fatal(server.ListenAndServe())
}
