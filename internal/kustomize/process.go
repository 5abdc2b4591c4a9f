package kustomize

import (
	"bufio"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

const (
	// childVariable makes a process the child, and holds its memory limit in bytes.
	childVariable = "METALSYNC_KUSTOMIZE_CHILD"
	// greeting ends whatever the program's other packages print as they are initialised.
	greeting        = "metalsync kustomize 1\n"
	startTimeout    = time.Minute
	exitOutOfMemory = 86
)

// request goes to the child's standard input, and a reply comes from its standard output.
type request struct {
	Input Input
	// Room is the size above which the documents are left out of the reply.
	Room int
}

type reply struct {
	Documents []*yaml.Node
	Size      int
	Failure   string
}

// process is the parent's end of a child.
type process struct {
	cmd      *exec.Cmd
	input    io.Closer
	requests *gob.Encoder
	replies  *gob.Decoder
}

func start(memory int64) (*process, error) {
	program, err := executable()
	if err != nil {
		return nil, err
	}
	cmd := &exec.Cmd{Path: program, Args: []string{"metalsync-kustomize"}, Env: []string{fmt.Sprint(childVariable, "=", memory)}}
	cmd.Stderr = io.Discard // kustomize quotes documents there, and nil would need a /dev/null
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	output := bufio.NewReader(stdout)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, input: stdin, requests: gob.NewEncoder(stdin), replies: gob.NewDecoder(output)}
	defer time.AfterFunc(startTimeout, p.kill).Stop()
	for line := ""; !strings.HasSuffix(line, greeting); {
		if line, err = output.ReadString('\n'); err != nil {
			return nil, fmt.Errorf("it ended before it was ready (%s)", p.end())
		}
	}
	return p, nil
}

func executable() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil // still this program after an upgrade has replaced its file
	}
	return os.Executable()
}

func (p *process) ask(r request) (answer reply, err error) {
	if err = p.requests.Encode(r); err == nil {
		err = p.replies.Decode(&answer)
	}
	return answer, err
}

func (p *process) kill() { _ = p.cmd.Process.Kill() }

// end kills the child, unless it has exited already, and returns how it ended.
func (p *process) end() *os.ProcessState {
	p.kill()
	_ = p.cmd.Wait()
	return p.cmd.ProcessState
}
