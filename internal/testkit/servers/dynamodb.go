package servers

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

const itemsPerPage = 2

type dynamoItem map[string]struct{ S string }

type dynamoRequest struct {
	TableName, ConditionExpression                          string
	Key, Item, ExclusiveStartKey, ExpressionAttributeValues dynamoItem
}

type dynamoReply struct {
	Error            string       `json:"__type,omitempty"`
	Item             dynamoItem   `json:",omitempty"`
	Items            []dynamoItem `json:",omitempty"`
	LastEvaluatedKey dynamoItem   `json:",omitempty"`
}

type dynamoTables map[string]map[string]dynamoItem

// FakeDynamoDB runs in process, and knows as much as a Terraform lock table needs. Its pages are tiny.
func FakeDynamoDB(t testing.TB) string {
	var mutex sync.Mutex
	tables := dynamoTables{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mutex.Lock()
		defer mutex.Unlock()
		var request dynamoRequest
		reply := dynamoReply{Error: "SerializationException"}
		if _, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), "."); json.NewDecoder(r.Body).Decode(&request) == nil {
			reply = tables.serve(operation, request)
		}
		if reply.Error != "" {
			w.WriteHeader(http.StatusBadRequest)
		}
		_ = json.NewEncoder(w).Encode(reply)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func (tables dynamoTables) serve(operation string, r dynamoRequest) (reply dynamoReply) {
	table, id := tables[r.TableName], r.Key["LockID"].S+r.Item["LockID"].S
	holds := map[string]bool{
		"":                             true,
		"attribute_not_exists(LockID)": table[id] == nil,
		"Info = :info":                 table[id] != nil && table[id]["Info"] == r.ExpressionAttributeValues[":info"],
	}
	switch {
	case operation == "CreateTable":
		tables[r.TableName] = map[string]dynamoItem{}
	case table == nil:
		reply.Error = "ResourceNotFoundException"
	case !holds[r.ConditionExpression]:
		reply.Error = "ConditionalCheckFailedException"
	case operation == "GetItem":
		reply.Item = table[id]
	case operation == "PutItem":
		table[id] = r.Item
	case operation == "DeleteItem":
		delete(table, id)
	case operation == "Scan":
		for _, id := range slices.Sorted(maps.Keys(table)) {
			if id > r.ExclusiveStartKey["LockID"].S && len(reply.Items) < itemsPerPage {
				reply.Items, reply.LastEvaluatedKey = append(reply.Items, table[id]), dynamoItem{"LockID": {id}}
			}
		}
	default:
		reply.Error = "UnknownOperationException"
	}
	return reply
}
