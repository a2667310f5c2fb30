package file

import (
	"os"
	"path/filepath"

	"github.com/tidings/tidings/internal/platform/fielderror"
)

// ReadBodyFiles sets the Body of each test step that has a BodyFile, which is relative to the file that contains the step.
func (f *File) ReadBodyFiles() error {
	for testIndex, test := range f.Tests {
		for stepIndex := range test.Steps {
			step := &test.Steps[stepIndex]
			if step.BodyFile == "" {
				continue
			}
			field, path := TestPath(testIndex)+"."+StepPath(stepIndex)+".body_file", string(step.BodyFile)
			if !filepath.IsAbs(path) {
				catalogPath, _ := f.Locate(field)
				path = filepath.Join(filepath.Dir(catalogPath), path)
			}
			body, err := os.ReadFile(path)
			if err != nil {
				return f.LocateError(fielderror.Wrap(field, err))
			}
			step.Body = Text(body)
		}
	}
	return nil
}
