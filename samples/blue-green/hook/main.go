// Command hook is the sync hook of the blue-green Promise. It keeps nothing between calls.
package main

import (
	"encoding/json"
	"flag"
	"log"
	"net/http"
	"time"
)

const maxRequestBytes = 4 << 20

func main() {
	address := flag.String("listen", "127.0.0.1:8090", "address to serve on")
	flag.Parse()
	http.HandleFunc("POST /sync", serve)
	server := http.Server{Addr: *address, ReadTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}

func serve(w http.ResponseWriter, r *http.Request) {
	var seen request
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes)).Decode(&seen); err != nil {
		log.Print("unreadable request: ", err)
		http.Error(w, "the body must be a sync request", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(w).Encode(sync(&seen)); err != nil {
		log.Print("unsent reply: ", err)
	}
}
