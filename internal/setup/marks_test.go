package setup

import (
	"strings"
	"testing"

	"github.com/postern/postern/internal/catalog"
)

func TestProposedMarks(t *testing.T) {
	// Each line is one server. A tool is NAME=MARKS, after its annotations: r reads, w writes, o open world, c closed.
	hints := strings.NewReplacer("r", `"readOnlyHint":true,`, "w", `"readOnlyHint":false,`, "o", `"openWorldHint":true,`, "c", `"openWorldHint":false,`)
	for _, server := range []string{
		":list_allowed_directories=p :read_text_file=p w:write_file=p",
		"r:pull_request_read=u r:issue_read=u r:get_file_contents=up r:get_me= w:issue_write=s w:push_files=s",
		":create_pull_request=s :get_issue=u :add_issue_comment=s",
		":slack_get_channel_history=up :slack_get_users=p :slack_post_message=s",
		"w:browser_navigate=us r:browser_snapshot=u w:browser_click=u w:browser_type=us w:browser_evaluate=us",
		":search_emails=up :send_email=ups :draft_email=up",
		":brave_web_search=u",
		"ro:lookup=u rc:get_order=p r:get_note=p wo:order=us wc:send_to_shelf= :sendReport=s :refund=",
	} {
		var s service
		var want []string
		for tool := range strings.FieldsSeq(server) {
			annotations, rest, _ := strings.Cut(tool, ":")
			name, marks, _ := strings.Cut(rest, "=")
			want = append(want, marks)
			s.offer.Checkpoints = append(s.offer.Checkpoints, catalog.Published{Name: name, Definition: []byte(`{"annotations":{` + hints.Replace(annotations) + `"title":""}}`)})
		}
		s.proposeMarks()
		for i, tool := range s.tools {
			if tool.marks != (marks{strings.Contains(want[i], "u"), strings.Contains(want[i], "p"), strings.Contains(want[i], "s")}) {
				t.Errorf("%s is %+v, want %q", tool.name, tool.marks, want[i])
			}
		}
	}
}
