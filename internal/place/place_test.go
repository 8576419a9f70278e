package place

import (
	"strings"
	"testing"
)

func TestNoSpellingOfASecretIsShown(t *testing.T) {
	for _, typed := range []string{
		"redis://:hunter2@db.example/1", "redis://hunter2@db.example", "redis://db.example?Password=hunter2", "redis://:12/hunter2@db.example",
		"redis://:12#hunter2@db.example", "https://db.example?api_key=hunter2", "s3://states?endpoint=http://me:hunter2@db.example",
	} {
		p, err := Parse(typed)
		shown := p.String()
		if err != nil {
			shown = err.Error()
		}
		if strings.Contains(shown, "hunter2") || err == nil && !strings.Contains(shown, "db.example") {
			t.Errorf("%s is shown as %s", typed, shown)
		}
	}
}
