package input

import (
	"bytes"
	"encoding/json"
	"errors"
)

// nextJSON checks a line and passes it on as written, so that no number is
// rounded and no field moves.
func (r *Reader) nextJSON() (Message, error) {
	message, err := r.nextLine()
	if err != nil {
		return Message{}, err
	}
	message.Value = bytes.TrimSpace(message.Value)
	if !json.Valid(message.Value) {
		return Message{}, explainJSON(message)
	}
	if message.Line == 1 && message.Value[0] == '[' && bytes.HasPrefix(bytes.TrimSpace(message.Value[1:]), []byte("{")) {
		r.notef(1, "this array is one message; for one per element, pipe it through jq -c '.[]'")
	}
	if r.options.KeyField != "" {
		if message.Key, err = message.Field(r.options.KeyField, "--key-field"); err != nil {
			return Message{}, err
		}
	}
	return message, nil
}

func explainJSON(message Message) error {
	err := json.Unmarshal(message.Value, new(json.RawMessage))
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	switch last := message.Value[len(message.Value)-1]; {
	case last == '[' || (last == ',' && message.Value[0] == '['):
		return errorAt(message.Line, "an array is spread over several lines; for one message per element, pipe it through jq -c '.[]'")
	case last == '{':
		return errorAt(message.Line, "an object is spread over several lines; to put each on one, pipe it through jq -c .")
	case ok:
		return errorAt(message.Line, "it is not JSON: %v at byte %d of %s", err, syntax.Offset, quote(string(message.Value)))
	}
	return errorAt(message.Line, "it is not JSON: %v", err)
}

// Field returns a top-level field of a JSON message, as text, for the flag named.
// It refuses a message without one, which would silently lose its order or its id.
func (message Message) Field(name, flag string) ([]byte, error) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(message.Value, &fields) != nil || fields[name] == nil {
		return nil, errorAt(message.Line, "it has no field %s for %s", quote(name), flag)
	}
	switch field := fields[name]; field[0] {
	case '"':
		var key string
		err := json.Unmarshal(field, &key)
		return []byte(key), err
	case '{', '[', 'n':
		return nil, errorAt(message.Line, "the field %s holds %s, not a string, number or boolean", quote(name), quote(string(field)))
	default:
		return field, nil
	}
}
