package openapi

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/visitor"
	"github.com/postern/postern/internal/testenv"
)

const jupyterToken = "JUPYTER_TOKEN=5d0c1b7a9e3f48628f1a"

// startJupyter serves a folder on loopback, and returns the address.
func startJupyter(t *testing.T, folder string) string {
	program, err := exec.LookPath("jupyter-server")
	if err != nil {
		testenv.Missing(t, "jupyter-server, from conda-forge's jupyter_server")
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	address := free.Addr().String()
	check(t, free.Close())
	_, port, _ := strings.Cut(address, ":")
	server := exec.CommandContext(t.Context(), program, "--ip=127.0.0.1", "--port="+port, "--ServerApp.port_retries=0", "--allow-root", "--ServerApp.root_dir="+folder)
	server.Env = []string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH"), jupyterToken}
	check(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	kit.Eventually(t, "Jupyter to answer", func() bool {
		response, err := http.Get("http://" + address + "/api")
		return err == nil && response.Body.Close() == nil
	})
	return address
}

func TestJupyterExample(t *testing.T) {
	t.Parallel()
	folder := kit.TempDir(t)
	published := kit.WriteFile(t, filepath.Join(folder, "published", "report.md"), "Sales rose.")
	draft := kit.WriteFile(t, filepath.Join(folder, "drafts", "report.md"), "")
	example := kit.ReadFile(t, filepath.Join(kit.Root(t), "examples", "jupyter", "postern.yaml"))
	g := kit.Serve(t, strings.ReplaceAll(example, "127.0.0.1:8888", startJupyter(t, folder)), jupyterToken)
	agent := g.Agent("me", "coder")
	save := func(path string) kit.Reply {
		return agent.Invoke("jupyter/put_api_contents_by_path@1", fmt.Sprintf(`{"path":%q,"body":{"type":"file","format":"text","content":"Sales fell."}}`, path))
	}

	equal(t, agent.Invoke("jupyter/get_api_contents_by_path@1", `{"path":"published/report.md"}`).Get("result", "content"), "Sales rose.")
	agent.Invoke("jupyter/post_api_kernels@1", "{}").Want(http.StatusNotFound, "unknown_checkpoint")

	kit.Contains(t, save("published/report.md").Want(http.StatusForbidden, "denied").Body, "Published work is not changed")
	for _, spelling := range []string{"drafts/../published/report.md", "/published/report.md", "%70ublished/report.md"} {
		save(spelling).Want(http.StatusBadRequest, "invalid_input")
	}

	held := save("drafts/report.md").Want(http.StatusAccepted, "approval_required")
	equal(t, kit.ReadFile(t, draft), "")
	visitor.Enrolled(t, g, "lead").Act("/console/approve", url.Values{"id": {path.Base(held.Get("url"))}})
	equal(t, agent.Do(http.MethodPost, "/v1/commands/"+held.Command()+"/resume", "").Get("status"), "succeeded")
	equal(t, kit.ReadFile(t, draft), "Sales fell.")
	equal(t, kit.ReadFile(t, published), "Sales rose.")
}
