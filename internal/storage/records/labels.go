package records

import (
	"strings"
	"unicode/utf8"

	"github.com/nativesandbox/nativesandbox/internal/host/errkind"
)

const (
	maxLabels          = 64
	maxLabelKeyBytes   = 128
	maxLabelValueBytes = 1024
)

// CheckLabels refuses labels that are too many or too long, or that a filter could not name.
func CheckLabels(labels map[string]string) error {
	if len(labels) > maxLabels {
		const problem = "%d labels are over the limit of %d; take some away with `nativesandbox update --unset-label`"
		return errkind.Errorf(errkind.ErrInvalid, problem, len(labels), maxLabels)
	}
	for key, value := range labels {
		if err := CheckLabelKey(key); err != nil {
			return err
		}
		if len(value) > maxLabelValueBytes || !utf8.ValidString(value) {
			const problem = "the value of label %q must be at most %d bytes of UTF-8"
			return errkind.Errorf(errkind.ErrInvalid, problem, key, maxLabelValueBytes)
		}
	}
	return nil
}

// CheckLabelKey refuses what cannot be the key of a label.
func CheckLabelKey(key string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-/:"
	if key == "" || len(key) > maxLabelKeyBytes || strings.Trim(key, allowed) != "" {
		const problem = "%.80q is no key for a label; use 1 to %d letters, digits, '_', '.', '-', '/' and ':'"
		return errkind.Errorf(errkind.ErrInvalid, problem, key, maxLabelKeyBytes)
	}
	return nil
}
