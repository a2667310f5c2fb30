package tui

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/testing/apptest"
)

func TestContactsArePagedAndSearchedOnTheServer(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	var file strings.Builder
	for i := range 450 {
		fmt.Fprintf(&file, `{"name": "merchant-%d", "tags": ["group-%d"], "attributes": {"limit": 5, "tier": "gold"}}`+"\n", i, i%100)
	}
	if _, err := server.Client.ImportContacts(t.Context(), []byte(file.String()), api.ImportOptions{}); err != nil {
		t.Fatal(err)
	}
	d := startConsole(t, server, apptest.AdminKey)
	d.press(":contacts", enter).waitForText("Contacts 450", "page 1 of 3", "> merchant-0 ")
	d.press("G").waitForText("page 3 of 3", "> merchant-449 ")
	d.press("/tag:group-7", enter).waitForText("Contacts 5", "> merchant-7 ", "merchant-407")

	d.press("e", tabKey, "Anna", tabKey, "anna", save).waitForText("is not a mail address")
	d.press("@example.com", save).waitForText(`Saved contact "merchant-7"`, "anna@example.com")
	saved, err := server.Client.GetContact(t.Context(), "merchant-7")
	if err != nil || saved.DisplayName != "Anna" || string(saved.Attributes) != `{"limit":5,"tier":"gold"}` {
		t.Errorf("the contact is %+v (error %v), expected the display name Anna and unchanged attributes", saved, err)
	}
	d.press("xy").waitForText(`Deleted contact "merchant-7"`, "Contacts 4")
	d.press("Xerase", enter).waitForText(`Erased contact "merchant-107" and 0 records`, "Contacts 3")
	d.press("nli", save).waitForText("Contacts 449", "page 3 of 3", "> li ")
}
