// agent URL [FILE...]
//
// Fetches URL/usual, then URL/bare with an empty environment, and prints how each went and what the
// files hold. The image has no env or cat to do that.
package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
)

func fetch(url string) string {
	if _, err := http.Get(url); err != nil {
		return err.Error()
	}
	return "ok"
}

func main() {
	url := os.Args[1]
	if len(os.Environ()) == 0 {
		fmt.Print(fetch(url + "/bare"))
		return
	}
	child := exec.Command(os.Args[0], url)
	child.Env = []string{}
	bare, err := child.Output()
	if err != nil {
		panic(err)
	}
	files := map[string][]byte{}
	for _, path := range os.Args[2:] {
		files[path], _ = os.ReadFile(path)
	}
	json.NewEncoder(os.Stdout).Encode(map[string]any{
		"usual": fetch(url + "/usual"), "bare": string(bare), "files": files,
	})
}
