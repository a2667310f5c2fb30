package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"strings"
	"time"
)

// buildArchive returns a zip for Windows and a tar.gz otherwise, with the files in a directory named like the archive.
func (t target) buildArchive(version string, files []file) (name string, archive []byte, err error) {
	dir := strings.Join([]string{"tidings", version, t.system, t.arch}, "_")
	write, extension := writeTarGz, ".tar.gz"
	if t.isWindows() {
		write, extension = writeZip, ".zip"
	}
	var buffer bytes.Buffer
	err = write(&buffer, dir, files, time.Now().Truncate(time.Second))
	return dir + extension, buffer.Bytes(), err
}

func writeTarGz(w io.Writer, dir string, files []file, modified time.Time) error {
	compressor, err := gzip.NewWriterLevel(w, gzip.BestCompression)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(compressor)
	for _, f := range files {
		header := &tar.Header{Name: dir + "/" + f.name, Mode: int64(f.mode), Size: int64(len(f.data)), ModTime: modified}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(f.data); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), compressor.Close())
}

func writeZip(w io.Writer, dir string, files []file, modified time.Time) error {
	archive := zip.NewWriter(w)
	for _, f := range files {
		header := &zip.FileHeader{Name: dir + "/" + f.name, Method: zip.Deflate, Modified: modified}
		header.SetMode(f.mode)
		member, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		if _, err := member.Write(f.data); err != nil {
			return err
		}
	}
	return archive.Close()
}
