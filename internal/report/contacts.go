package report

// ContactImport counts the contacts that an import changed, or would change.
type ContactImport struct {
	DryRun    bool `json:"dry_run"`
	Created   int  `json:"created"`
	Updated   int  `json:"updated"`
	Unchanged int  `json:"unchanged"`
}

// ErasureRequest identifies whom to erase. Exactly one field is set.
type ErasureRequest struct {
	Contact string `json:"contact,omitempty"`
	Address string `json:"address,omitempty"`
	Ref     string `json:"ref,omitempty"`
}

// Erasure is what an erasure removed, or would remove.
type Erasure struct {
	DryRun    bool     `json:"dry_run"`
	Contacts  []string `json:"contacts"`
	Records   int      `json:"records"`
	Cancelled int      `json:"cancelled"` // those of Records that were still to be sent
	Redacted  int      `json:"redacted"`  // other records in whose message or event an address was overwritten
}
