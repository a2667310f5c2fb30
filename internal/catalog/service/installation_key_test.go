package service_test

import (
	"testing"

	"github.com/tidings/tidings/internal/store/storetest"
	"github.com/tidings/tidings/internal/testing/pipelinetest"
)

func TestInstallationKeyOutlivesLossOfEitherCopy(t *testing.T) {
	original, db := pipelinetest.New(t), storetest.New(t)
	openCatalog(t, db, original.Services, original.Options.Cipher)
	expected := original.Catalog.Snapshot().InstallationKey

	newNATS := pipelinetest.New(t)
	openCatalog(t, db, newNATS.Services, newNATS.Options.Cipher)
	if newNATS.Catalog.Snapshot().InstallationKey != expected {
		t.Error("the key changed after NATS lost its data")
	}

	createChannels(t, openCatalog(t, storetest.New(t), original.Services, original.Options.Cipher), "a")
	if original.Catalog.Snapshot().InstallationKey != expected {
		t.Error("the key changed after the database was replaced")
	}
}
