package fleet

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/runner"
	"github.com/postern/postern/internal/target"
	"github.com/postern/postern/internal/target/child"
)

// vet returns the check that runs before each start of a child. Paths are read as the child would read them.
func vet(admit config.Admit, spec child.Spec) func(path string) error {
	return func(path string) error {
		packages := runner.Packages(spec.Command, spec.Args)
		if admit.Package != "" && (len(packages) != 1 || !packages[0].Exact || packages[0].Spec != admit.Package) {
			return fmt.Errorf("%w: the command does not start exactly one version of %s, and nothing else", target.ErrNotAdmitted, admit.Package)
		}
		for name, digest := range admit.Files {
			file, err := Absolute(spec.Dir, name)
			if err == nil {
				err = matches(file, digest)
			}
			if err != nil {
				return err
			}
		}
		if admit.Executable == "" {
			return nil
		}
		return matches(path, admit.Executable)
	}
}

func matches(path, digest string) error {
	sum := sha256.New()
	file, err := os.Open(path)
	if err == nil {
		_, err = io.Copy(sum, file)
		_ = file.Close() // it was only read
	}
	if err != nil {
		return fmt.Errorf("%w: %w", target.ErrNotAdmitted, err)
	} else if found := fmt.Sprintf("sha256:%x", sum.Sum(nil)); found != digest {
		return fmt.Errorf("%w: %s is %s, not what admit pins; if you changed it, put that digest there", target.ErrNotAdmitted, path, found)
	}
	return nil
}

// identity is the TLS side of admit, whose certificates are PEM text by now. It is nil if nothing is pinned.
func identity(admit config.Admit) (*tls.Config, error) {
	if admit.CA == "" && admit.ClientCert == "" && admit.Keys == nil {
		return nil, nil
	}
	settings := &tls.Config{}
	if admit.CA != "" {
		if settings.RootCAs = x509.NewCertPool(); !settings.RootCAs.AppendCertsFromPEM([]byte(admit.CA)) {
			return nil, errors.New("admit.ca holds no certificate in PEM form")
		}
	}
	if admit.ClientCert != "" {
		pair, err := tls.X509KeyPair([]byte(admit.ClientCert), []byte(admit.ClientKey))
		if err != nil {
			return nil, fmt.Errorf("admit.client_cert and client_key: %w", err)
		}
		settings.Certificates = []tls.Certificate{pair}
	}
	if admit.Keys != nil {
		// The handshake proves that the server holds its key, so a pinned one needs no authority beside it.
		settings.InsecureSkipVerify = admit.CA == ""
		settings.VerifyConnection = func(state tls.ConnectionState) error {
			found := fmt.Sprintf("sha256:%x", sha256.Sum256(state.PeerCertificates[0].RawSubjectPublicKeyInfo))
			if !slices.Contains(admit.Keys, found) {
				return fmt.Errorf("%w: the server's key is %s, which admit.keys does not list", target.ErrNotAdmitted, found)
			}
			return nil
		}
	}
	return settings, nil
}

// artifact is what the audit log says of an instance beside the name that it gives itself.
func artifact(admit config.Admit) (text string) {
	if admit.Package != "" {
		text += " package " + admit.Package
	}
	if admit.Executable != "" {
		text += " executable " + admit.Executable[:len("sha256:")+12]
	}
	for _, digest := range slices.Sorted(maps.Values(admit.Files)) {
		text += " file " + digest[:len("sha256:")+12]
	}
	for _, digest := range admit.Keys {
		text += " key " + digest[:len("sha256:")+12]
	}
	if admit.CA != "" {
		text += fmt.Sprintf(" ca sha256:%.6x", sha256.Sum256([]byte(admit.CA)))
	}
	return text
}
