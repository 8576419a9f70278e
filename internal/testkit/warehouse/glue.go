package warehouse

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
)

// glueTable is versioned by its metadata location.
type glueTable struct {
	Name, Description string
	VersionID         string `json:"VersionId,omitempty"`
	DatabaseName      string `json:",omitempty"`
	Parameters        map[string]string
}

type glueMessage struct {
	Error                         string `json:"__type,omitempty"`
	DatabaseName, Name, NextToken string `json:",omitempty"`
	VersionID                     string `json:"VersionId,omitempty"`
	Table, TableInput             *glueTable
	DatabaseList, TableList       []glueTable
}

const glueDescription = "an update must keep this"

// ServeGlue puts as much of Glue as a catalog needs before the warehouse, and returns its endpoint.
func (w *Warehouse) ServeGlue() string {
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		var request glueMessage
		reply := glueMessage{Error: "SerializationException"}
		if !strings.Contains(r.Header.Get("Authorization"), "/glue/aws4_request") {
			reply.Error = "MissingAuthenticationTokenException"
		} else if json.NewDecoder(r.Body).Decode(&request) == nil {
			reply = w.glue(strings.TrimPrefix(r.Header.Get("X-Amz-Target"), "AWSGlue."), request)
		}
		if reply.Error != "" {
			out.WriteHeader(http.StatusBadRequest)
		}
		_ = json.NewEncoder(out).Encode(reply)
	}))
	w.t.Cleanup(server.Close)
	return server.URL
}

func (w *Warehouse) glueTable(key string) *glueTable {
	var location string
	if w.DB.QueryRowContext(context.Background(), `SELECT metadata_location FROM iceberg_tables WHERE table_name = $1`, key).Scan(&location) != nil {
		return nil
	}
	return &glueTable{
		Name: key, Description: glueDescription, VersionID: location, DatabaseName: Graph,
		Parameters: map[string]string{"table_type": "ICEBERG", "metadata_location": location},
	}
}

func (w *Warehouse) glue(operation string, request glueMessage) (reply glueMessage) {
	switch input := request.TableInput; {
	case operation == "GetDatabases":
		reply.DatabaseList = []glueTable{{Name: Graph}}
	case request.DatabaseName != Graph:
		reply.Error = "EntityNotFoundException"
	case operation == "GetTables":
		keys, next := w.page(request.NextToken)
		reply.TableList, reply.NextToken = []glueTable{{Name: "not iceberg"}}, next
		for _, key := range keys {
			reply.TableList = append(reply.TableList, *w.glueTable(key))
		}
	case operation == "GetTable":
		if reply.Table = w.glueTable(request.Name); reply.Table == nil {
			reply.Error = "EntityNotFoundException"
		}
	case operation != "UpdateTable" || input.Description != glueDescription || input.DatabaseName != "" || input.Parameters["table_type"] == "":
		reply.Error = "InvalidInputException"
	default:
		reply.Error = "ConcurrentModificationException"
		result, err := w.DB.ExecContext(context.Background(), `UPDATE iceberg_tables SET metadata_location = $1 WHERE table_name = $2 AND metadata_location = $3`,
			input.Parameters["metadata_location"], input.Name, request.VersionID)
		if err == nil {
			if changed, _ := result.RowsAffected(); changed == 1 {
				reply.Error = ""
			}
		}
	}
	return reply
}
