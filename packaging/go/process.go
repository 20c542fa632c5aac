package gemingatest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"sync"
	"time"
)

// A process is one run of geminga serve. It stops when the pipe to its standard input closes,
// which the kernel sees to if the test binary is killed.
type process struct {
	config  Config
	urls    URLs
	command *exec.Cmd
	stdin   io.Closer
	exited  chan struct{}

	stopOnce  sync.Once
	stopError error

	logMutex sync.Mutex
	logFile  *os.File // Has no name, and is nil after the stop.
	lastLog  string
}

// This transport takes no proxy from the environment, and leaves no goroutine for a leak check.
var direct = &http.Transport{DisableKeepAlives: true}

// The broker would take these variables as settings, but they are meant for something else.
var foreignVariable = regexp.MustCompile("^([a-z][A-Za-z0-9]*|PULSAR_[^=]*|GEMINGA_CONTAINER)=")

// launch returns a ready process, which by then has no file left in the temporary folder.
func launch(config Config) (*process, error) {
	if config.Timeout == 0 {
		config.Timeout = 30 * time.Second
	}
	// Programs can run from the folder where go test puts its own, even if /tmp forbids that.
	folder, err := os.MkdirTemp(os.Getenv("GOTMPDIR"), "geminga-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)

	p := &process{config: config, exited: make(chan struct{})}
	readyFile := filepath.Join(folder, "ready.json")
	if err := p.spawn(folder, readyFile); err != nil {
		p.closeLog()
		return nil, fmt.Errorf("Geminga did not start: %w", err)
	}
	if err := p.awaitURLs(readyFile); err != nil {
		p.reap()
		return nil, p.failure(err.Error())
	}
	return p, nil
}

func (c Config) arguments(folder, readyFile string) ([]string, error) {
	arguments := []string{"serve", "--ephemeral", "--test-controls", "--stop-with-stdin",
		"--ready-file=" + readyFile, "--set=brokerServicePort=0", "--set=webServicePort=0"}
	for key, value := range c.Settings {
		arguments = append(arguments, "--set="+key+"="+value)
	}
	switch {
	case c.Init != "" && c.InitFile != "":
		return nil, errors.New("the Config has both Init and InitFile")
	case c.InitFile != "":
		return append(arguments, "--init="+c.InitFile), nil
	case c.Init != "":
		path := filepath.Join(folder, "init.yaml")
		return append(arguments, "--init="+path), os.WriteFile(path, []byte(c.Init), 0o600)
	}
	return arguments, nil
}

func (p *process) spawn(folder, readyFile string) error {
	arguments, err := p.config.arguments(folder, readyFile)
	if err != nil {
		return err
	}
	program, err := findProgram(folder, runtime.GOOS+"/"+runtime.GOARCH)
	if err != nil {
		return err
	}
	if p.logFile, err = os.Create(filepath.Join(folder, "log")); err != nil {
		return err
	}
	p.command = exec.Command(program, arguments...)
	p.command.Env = slices.DeleteFunc(os.Environ(), foreignVariable.MatchString)
	p.command.Stdout, p.command.Stderr = p.logFile, p.logFile
	if p.stdin, err = p.command.StdinPipe(); err != nil {
		return err
	}
	if err := p.command.Start(); err != nil {
		return err
	}
	go func() {
		_ = p.command.Wait() // ProcessState has the outcome.
		close(p.exited)
	}()
	return nil
}

func (p *process) awaitURLs(readyFile string) error {
	for deadline := time.Now().Add(p.config.Timeout); time.Now().Before(deadline); {
		if urls, err := os.ReadFile(readyFile); err == nil {
			return json.Unmarshal(urls, &p.urls)
		}
		if p.hasExited() {
			return fmt.Errorf("did not start (%v)", p.command.ProcessState)
		}
		time.Sleep(2 * time.Millisecond)
	}
	return fmt.Errorf("was not ready in %v", p.config.Timeout)
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// stop returns an error unless the broker has ended cleanly.
func (p *process) stop() error {
	p.stopOnce.Do(func() {
		defer p.reap()
		_ = p.stdin.Close() // Wait has closed it if the broker has exited.
		timer := time.NewTimer(p.config.Timeout)
		defer timer.Stop()
		select {
		case <-p.exited:
			if !p.command.ProcessState.Success() {
				p.stopError = p.failure(fmt.Sprintf("failed (%v)", p.command.ProcessState))
			}
		case <-timer.C:
			p.stopError = p.failure(fmt.Sprintf("did not stop in %v, and was killed", p.config.Timeout))
		}
	})
	return p.stopError
}

func (p *process) reap() {
	_ = p.command.Process.Kill() // It may have exited already.
	<-p.exited
	p.closeLog()
}

func (p *process) failure(what string) error {
	return fmt.Errorf("Geminga %s. Its log:\n%s", what, p.log())
}

func (p *process) log() string {
	p.logMutex.Lock()
	defer p.logMutex.Unlock()
	if p.logFile != nil {
		start := int64(len(p.lastLog))
		news, _ := io.ReadAll(io.NewSectionReader(p.logFile, start, math.MaxInt64-start))
		p.lastLog += string(news)
	}
	return p.lastLog
}

func (p *process) closeLog() {
	p.log()
	p.logMutex.Lock()
	defer p.logMutex.Unlock()
	_ = p.logFile.Close() // A nil file only returns an error.
	p.logFile = nil
}

func (p *process) call(method, path string, body any) ([]byte, error) {
	var text []byte
	if body != nil {
		var err error
		if text, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	return p.send(method, path, text)
}

func (p *process) send(method, path string, text []byte) ([]byte, error) {
	// The port of a broker that has ended may by now be another's.
	if p.hasExited() {
		return nil, fmt.Errorf("%s %s: %w", method, path, p.failure("has ended"))
	}
	request, err := http.NewRequest(method, p.urls.AdminURL+path, bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if p.config.Token != "" {
		request.Header.Set("Authorization", "Bearer "+p.config.Token)
	}
	response, err := (&http.Client{Transport: direct, Timeout: p.config.Timeout}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode/100 != 2 {
		return nil, &RefusedError{method, path, response.StatusCode, string(reply)}
	}
	return reply, err
}
