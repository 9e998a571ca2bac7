package keyring

import (
	"encoding/base64"

	"github.com/go-json-experiment/json"
)

// SealText seals a value as text for an address or a cookie, so that a stranger
// keeps what Postern would otherwise have to store for them.
func (r *Ring) SealText(context string, value any) (string, error) {
	plain, err := json.Marshal(value)
	return base64.RawURLEncoding.EncodeToString(r.Seal(context, plain)), err
}

// OpenText reports whether SealText made sealed for the same context, and reads it into a pointer.
func (r *Ring) OpenText(context, sealed string, into any) bool {
	raw, _ := base64.RawURLEncoding.DecodeString(sealed) // what is malformed does not open
	plain, err := r.Open(context, raw)
	return err == nil && json.Unmarshal(plain, into) == nil
}
