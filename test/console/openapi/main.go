// Command openapi prints the OpenAPI document that a node serves, without starting one.
package main

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/millrace-io/millrace/internal/protocol/httpapi"
)

func main() {
	answer := httptest.NewRecorder()
	httpapi.New(httpapi.Config{}).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "http://localhost/v1/openapi.json", nil))
	if answer.Code != http.StatusOK {
		log.Fatal(answer.Body)
	}
	fmt.Print(answer.Body)
}
