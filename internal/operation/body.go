package operation

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"mime"
	"mime/multipart"
	"net/textproto"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/postern/postern/internal/payload"
)

// content gives the body as JSON, or nil if none is to be sent.
func (b *Binding) content(input []byte) ([]byte, error) {
	if b.Body.Argument != "" {
		return payload.Get(input, b.Body.Argument), nil
	}
	content := input
	for _, p := range b.Parameters {
		content = payload.Delete(content, p.argument())
	}
	if !b.Body.Required && len(bytes.Trim(content, "{} \t\r\n")) == 0 {
		return nil, nil
	}
	for _, name := range b.Body.Needs {
		if payload.Get(content, name) == nil {
			return nil, fmt.Errorf("%s is needed when any other part of the body is given", name)
		}
	}
	return content, nil
}

// overridesMethod reports whether a body has the field by which Rails and Laravel turn a POST into any other method.
// Laravel reads it from JSON too.
func (b *Body) overridesMethod(input []byte) bool {
	if b.Argument != "" {
		input = payload.Get(input, b.Argument)
	}
	for name := range payload.Members(input) {
		if Reserved("body", string(name)) {
			return true
		}
	}
	if b.Style != AsText || !strings.Contains(strings.ToLower(b.MediaType), "urlencoded") {
		return false
	}
	form, _ := payload.String(input)
	for field := range strings.FieldsFuncSeq(form, func(r rune) bool { return r == '&' || r == ';' }) {
		name, _, _ := strings.Cut(field, "=")
		if name, err := url.QueryUnescape(name); err != nil || Reserved("body", name) {
			return true
		}
	}
	return false
}

func (b *Binding) addBody(r *Request, input []byte) error {
	content, err := b.content(input)
	if content == nil || absent(content) && b.Body.Style != AsJSON {
		return err
	}
	mediaType := b.Body.MediaType
	switch b.Body.Style {
	case AsJSON:
		r.Body = content
	case AsText:
		text, _ := payload.String(content)
		r.Body = []byte(text)
	case AsFile:
		r.Body, err = fileContent(content)
	case AsForm:
		r.Body, err = b.form(content)
	default:
		r.Body, mediaType, err = b.multipart(content)
	}
	if err != nil {
		return fmt.Errorf("the body cannot be sent: a value in it %w", err)
	}
	r.Header = append(r.Header, "Content-Type", mediaType)
	return nil
}

// eachField visits the fields of a form, and each element of one that is repeated.
func (b *Binding) eachField(content []byte, visit func(Parameter, []byte) error) error {
	count := 0
	for name, value := range payload.Members(content) {
		p := Parameter{Name: string(name), Explode: true}
		if i := slices.IndexFunc(b.Body.Fields, func(f Parameter) bool { return f.Name == p.Name }); i >= 0 {
			p = b.Body.Fields[i]
		}
		// The members of a body that is one argument need not be declared, so the agent chooses their names.
		if strings.ContainsFunc(p.Name, unicode.IsControl) {
			return errors.New("has a name that cannot be sent")
		}
		values := [][]byte{value}
		if value[0] == '[' && (p.Style == "" && p.Explode || p.Style == AsFile) {
			values = slices.Collect(payload.Elements(value))
		}
		if count += len(values); count > maxItems {
			return errTooMany
		}
		for _, value := range slices.DeleteFunc(values, absent) {
			field := p
			if p.Style == "" && p.Explode && (value[0] == '{' || value[0] == '[') {
				field.Style = AsJSON
			}
			if err := visit(field, value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *Binding) form(content []byte) ([]byte, error) {
	var fields []string
	err := b.eachField(content, func(p Parameter, value []byte) error {
		pairs, err := b.pairs(p, value, Escape)
		fields = assignments(fields, pairs)
		return err
	})
	return []byte(strings.Join(fields, "&")), err
}

func (b *Binding) multipart(content []byte) (body []byte, mediaType string, err error) {
	var out bytes.Buffer
	w := multipart.NewWriter(&out) // its boundary is random, so no value can end a part
	part := func(name, filename, mediaType string, data []byte) error {
		if strings.ContainsFunc(name+filename, func(r rune) bool { return unicode.IsControl(r) || r == '"' || r == '\\' }) || strings.Contains(filename, "/") || filename == ".." {
			return errors.New("has a name with a quotation mark, a slash or a control character")
		}
		header := textproto.MIMEHeader{"Content-Disposition": {`form-data; name="` + name + `"`}}
		if filename != "" {
			header["Content-Disposition"][0] += `; filename="` + filename + `"`
		}
		if mediaType != "" {
			if _, _, err := mime.ParseMediaType(mediaType); err != nil || strings.ContainsFunc(mediaType, unicode.IsControl) {
				return errors.New("has a mimeType that is not a media type")
			}
			header.Set("Content-Type", mediaType)
		}
		into, _ := w.CreatePart(header) // writing to a buffer cannot fail
		_, _ = into.Write(data)
		return nil
	}
	err = b.eachField(content, func(p Parameter, value []byte) error {
		if p.Style == AsFile && value[0] != '{' { // the field's other alternative, such as an address
			p.Style, p.MediaType = "", ""
		}
		if p.Style == AsFile {
			filename, _ := payload.String(payload.Get(value, "filename"))
			mediaType, _ := payload.String(payload.Get(value, "mimeType"))
			data, err := fileContent(value)
			return cmp.Or(err, part(p.Name, cmp.Or(filename, p.Name), cmp.Or(mediaType, p.MediaType, "application/octet-stream"), data))
		}
		if p.Style == AsJSON {
			p.MediaType = cmp.Or(p.MediaType, "application/json")
		}
		pairs, err := b.pairs(p, value, verbatim)
		for pair := range slices.Chunk(pairs, 2) {
			err = cmp.Or(err, part(pair[0], "", p.MediaType, []byte(pair[1])))
		}
		return err
	})
	err = cmp.Or(err, w.Close())
	return out.Bytes(), w.FormDataContentType(), err
}

func fileContent(file []byte) ([]byte, error) {
	text, isText := payload.String(payload.Get(file, "text"))
	data, isData := payload.String(payload.Get(file, "blob"))
	if isText == isData {
		return nil, errors.New("is a file, which needs either text or blob")
	} else if isText {
		return []byte(text), nil
	}
	decoded, err := base64.StdEncoding.DecodeString(data)
	if err != nil {
		return nil, errors.New("has a blob that is not base64")
	}
	return decoded, nil
}
