package catalog

// Contacts is the list of contacts in a document. It is not one of [Kinds], because contacts
// are not part of the snapshot. Package contact decodes them, with [ParseObject] and [DecodeFields].
const Contacts Kind = "contacts"

// DecodeFields decodes a result of [ParseObject] into the struct that target points to,
// with the rules of [Decode], or with those of [DecodeDocument] if isDocument is set.
func DecodeFields(fields map[string]any, target any, isDocument bool) error {
	dropServerFields(fields)
	return decoder{coerceScalars: isDocument}.decodeFields(fields, target)
}
