package netservice

import (
	"crypto/sha1"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"strconv"
	"strings"
)

// peerCertificate is what getPeerCertificate gives in Node.js.
type peerCertificate struct {
	Subject        map[string]any `json:"subject"`
	Issuer         map[string]any `json:"issuer"`
	AltNames       string         `json:"subjectaltname,omitempty"`
	CA             bool           `json:"ca"`
	ValidFrom      string         `json:"valid_from"`
	ValidTo        string         `json:"valid_to"`
	Fingerprint    string         `json:"fingerprint"`
	Fingerprint256 string         `json:"fingerprint256"`
	SerialNumber   string         `json:"serialNumber"`
	Raw            []byte         `json:"raw"`
}

func describePeer(certificate *x509.Certificate) peerCertificate {
	const opensslTime = "Jan _2 15:04:05 2006 GMT"
	short := sha1.Sum(certificate.Raw)
	long := sha256.Sum256(certificate.Raw)
	return peerCertificate{
		Subject:        describeName(certificate.Subject),
		Issuer:         describeName(certificate.Issuer),
		AltNames:       altNames(certificate),
		CA:             certificate.IsCA,
		ValidFrom:      certificate.NotBefore.UTC().Format(opensslTime),
		ValidTo:        certificate.NotAfter.UTC().Format(opensslTime),
		Fingerprint:    withColons(short[:]),
		Fingerprint256: withColons(long[:]),
		SerialNumber:   fmt.Sprintf("%X", certificate.SerialNumber.Bytes()),
		Raw:            certificate.Raw,
	}
}

func withColons(bytes []byte) string { return strings.ReplaceAll(fmt.Sprintf("% X", bytes), " ", ":") }

func describeName(name pkix.Name) map[string]any {
	described := map[string]any{}
	for key, values := range map[string][]string{
		"C": name.Country, "ST": name.Province, "L": name.Locality, "O": name.Organization,
		"OU": name.OrganizationalUnit, "CN": {name.CommonName},
	} {
		if len(values) > 1 {
			described[key] = values
		} else if len(values) == 1 && values[0] != "" {
			described[key] = values[0]
		}
	}
	return described
}

func altNames(certificate *x509.Certificate) string {
	var names []string
	add := func(kind, name string) {
		// A name with a comma in it must not pass for two.
		if strings.ContainsAny(name, `,"\`) {
			name = strings.ReplaceAll(strconv.Quote(name), ",", `\u002c`)
		}
		names = append(names, kind+":"+name)
	}
	for _, name := range certificate.DNSNames {
		add("DNS", name)
	}
	for _, address := range certificate.IPAddresses {
		add("IP Address", address.String())
	}
	for _, uri := range certificate.URIs {
		add("URI", uri.String())
	}
	return strings.Join(names, ", ")
}
