package cli

import (
	"encoding/json/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/admin/api"
)

func TestHeadingsOfAnEmptyListAlignWithLaterRecords(t *testing.T) {
	list := (&output{json: true}).startRecordList(nil)
	headings := list.columns.formatRow(recordHeadings)
	record := api.LogRecord{ID: "01MBY2GB7RH1FDCCPJQEKVCHN7-X5WQ8GNGSF12", Status: "pending", Source: "shop", Event: "default", Channel: "ops", Content: "text"}
	row := list.columns.formatRow(formatRecordCells(&record))
	if strings.Index(headings, "MESSAGE") != strings.Index(row, record.Content) {
		t.Errorf("the columns are not aligned:\n%s\n%s", headings, row)
	}
}

func TestLatestRecordsArePagedBeyondALowerBound(t *testing.T) {
	const recordCount = 2*api.MaxPageSize + 10
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		number, _ := strconv.Atoi(r.URL.Query().Get("page"))
		end := number * api.MaxPageSize
		page := api.Page[api.LogRecord]{Total: min(end+1, recordCount), IsTotalLowerBound: end < recordCount}
		for index := end - api.MaxPageSize; index < min(end, recordCount); index++ {
			page.Data = append(page.Data, api.LogRecord{ID: strconv.Itoa(index)})
		}
		_ = json.MarshalWrite(w, page)
	}))
	defer server.Close()
	s, err := newSession(server.URL, "key", "")
	if err != nil {
		t.Fatal(err)
	}
	for limit, expectedTotal := range map[int]int{600: 2*api.MaxPageSize + 1, 5000: recordCount} {
		page, err := s.fetchLatestRecords(t.Context(), api.Filter{Search: "disk"}, limit)
		if err != nil || len(page.Data) != min(limit, recordCount) || page.Total != expectedTotal || page.IsTotalLowerBound != (expectedTotal < recordCount) {
			t.Errorf("limit %d: got %d records of %d, lower bound %t, error %v", limit, len(page.Data), page.Total, page.IsTotalLowerBound, err)
		}
	}
}
