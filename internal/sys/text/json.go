package text

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"unicode/utf8"
)

// WriteJSON writes value on one line, or indented. Beyond what encoding/json does, it escapes
// DEL, the C1 controls and bidirectional marks, since JSON is often read on a terminal.
func WriteJSON[T any](w io.Writer, value T, indent string) error {
	return encoder(w, "", indent).Encode(value)
}

func encoder(w io.Writer, prefix, indent string) *json.Encoder {
	encoder := json.NewEncoder(escaping{w})
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(prefix, indent)
	return encoder
}

// escaping relies on an encoder's writing each value whole.
type escaping struct{ io.Writer }

func (e escaping) Write(encoded []byte) (int, error) {
	written := 0
	for i, b := range encoded {
		if b <= '~' {
			continue
		}
		if r, size := utf8.DecodeRune(encoded[i:]); unsafe(r) {
			if _, err := fmt.Fprintf(e.Writer, `%s\u%04x`, encoded[written:i], r); err != nil {
				return written, err
			}
			written = i + size
		}
	}
	n, err := e.Writer.Write(encoded[written:])
	return written + n, err
}

// WriteJSONList writes count items as an indented list, each line but the first after prefix.
// It encodes them on every core, a few hundred at a time, so a list of any length takes little memory.
func WriteJSONList[T any](w io.Writer, count int, item func(i int) T, prefix, indent string) error {
	if count == 0 {
		_, err := io.WriteString(w, "[]")
		return err
	}
	const share = 256
	shares := make([]bytes.Buffer, runtime.GOMAXPROCS(0))
	errs := make([]error, len(shares))
	for next := 0; next < count; {
		var encoders sync.WaitGroup
		for s := range shares {
			from, to := next, min(next+share, count)
			next = to
			encoders.Go(func() { errs[s] = encodeItems(&shares[s], from, to, item, prefix+indent, indent) })
		}
		encoders.Wait()
		for s := range shares {
			if _, err := shares[s].WriteTo(w); err != nil || errs[s] != nil {
				return errors.Join(err, errs[s])
			}
		}
	}
	_, err := io.WriteString(w, "\n"+prefix+"]")
	return err
}

func encodeItems[T any](out *bytes.Buffer, from, to int, item func(i int) T, prefix, indent string) error {
	items := encoder(out, prefix, indent)
	var value T
	for i := from; i < to; i++ {
		if i == 0 {
			out.WriteString("[\n")
		} else {
			out.WriteString(",\n")
		}
		out.WriteString(prefix)
		value = item(i)
		if err := items.Encode(&value); err != nil {
			return err
		}
		out.Truncate(out.Len() - 1) // the encoder's newline
	}
	return nil
}
