package lab

import (
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
)

// mariaDB is a server with an empty database for Ironic.
type mariaDB struct {
	server *server
	port   string
}

func startMariaDB(port int) (*mariaDB, error) {
	s, err := newServer("MariaDB")
	if err != nil {
		return nil, err
	}
	db := &mariaDB{server: s, port: strconv.Itoa(port)}
	s.command = []string{"sh", s.path("mariadb-up.sh"), s.path("state"), db.port}
	s.ready = func() error {
		_, err := db.run("SELECT 1")
		return err
	}
	if err := s.start(); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return db, nil
}

// url is for Ironic's [database] connection.
func (db *mariaDB) url() string {
	return "mysql+pymysql://ironic:ironic@127.0.0.1:" + db.port + "/ironic?charset=utf8"
}

func (db *mariaDB) run(statements string) (string, error) {
	cmd := exec.Command("mariadb", "--no-defaults", "--host=127.0.0.1", "--port="+db.port, "--user=ironic", "--password=ironic",
		"--batch", "--raw", "--skip-column-names", "ironic")
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(statements), &stderr
	rows, err := cmd.Output()
	if err != nil {
		// The client quotes the whole statement before its error.
		const most = 1000
		return "", fmt.Errorf("run SQL: %w: %s", err, stderr.String()[max(0, stderr.Len()-most):])
	}
	return strings.TrimSpace(string(rows)), nil
}
