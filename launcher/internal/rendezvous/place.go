package rendezvous

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"
)

const (
	staticPort = 29500
	c10dPort   = 29400
	etcdPort   = 2379
	loopback   = "127.0.0.1"
)

// resolvePlace decides where the launchers meet, and where the workers do.
func (r *resolver) resolvePlace() error {
	r.config.RunID = cmp.Or(r.ID, "none")
	switch {
	case r.Standalone:
		r.unused("with --standalone", "--rdzv-endpoint", r.Endpoint)
		r.unused("with --standalone", "--rdzv-id", r.ID)
		if r.config.Backend == etcd {
			r.unused("with --standalone", "--rdzv-backend", r.Backend)
		}
		r.placeAlone("with --standalone", uuid.NewString())
	case r.config.Backend != static:
		return r.placeDynamic()
	case r.config.MaxNodes == 1 && r.Endpoint == "" && r.MasterPort == "":
		r.placeAlone("in a job of one node without --master-port", cmp.Or(r.ID, uuid.NewString()))
	default:
		return r.placeStatic()
	}
	return nil
}

func (r *resolver) placeAlone(when, runID string) {
	r.config.RunID, r.config.masterAddr = runID, cmp.Or(r.config.localAddr, loopback)
	if r.MasterAddr != r.config.masterAddr && r.MasterAddr != "localhost" {
		r.unused(when, "--master-addr", r.MasterAddr)
	}
}

func (r *resolver) placeStatic() (err error) {
	r.unused("with the static backend, where --master-addr names node 0", "--local-addr", r.LocalAddr)
	host, port := strings.Trim(cmp.Or(r.MasterAddr, loopback), "[]"), r.config.masterPort
	if r.MasterPort == "" {
		port = staticPort
	}
	if r.Endpoint != "" {
		r.unused("beside --rdzv-endpoint", "--master-addr", r.MasterAddr)
		r.unused("beside --rdzv-endpoint", "--master-port", r.MasterPort)
		if host, port, err = parseEndpoint(r.Endpoint, -1); err != nil {
			return err
		}
		if port < 0 {
			return fmt.Errorf("--rdzv-endpoint %q needs a port with the static backend, such as %s", r.Endpoint, joinHostPort(host, staticPort))
		}
	}
	if port == 0 && r.config.MaxNodes > 1 {
		return errAnyPort
	}
	r.config.masterAddr, r.config.masterPort = host, port
	r.config.endpoints = []string{joinHostPort(host, port)}
	return nil
}

var errAnyPort = errors.New("port 0 means any free port, which the other nodes could not find; name one, such as 29500")

func (r *resolver) placeDynamic() error {
	endpoints, defaultPort := []string{cmp.Or(r.Endpoint, "localhost")}, c10dPort
	if r.config.Backend == etcd {
		endpoints, defaultPort = strings.Split(endpoints[0], ","), etcdPort
	}
	when := "with --rdzv-backend " + r.Backend
	if r.config.MaxNodes == 1 {
		if !strings.HasSuffix(r.Endpoint, ":0") {
			r.unused("in a job of one node, which opens no port", "--rdzv-endpoint", r.Endpoint)
		}
		r.placeAlone(when, r.config.RunID)
		return nil
	}
	r.unused(when+"; --local-addr sets the address that a node gives out", "--master-addr", r.MasterAddr)
	if r.config.Backend == etcd && r.ID == "" {
		r.noticef("without --rdzv-id, this node may join any other job on this etcd that has none")
	}
	for _, endpoint := range endpoints {
		host, port, err := parseEndpoint(endpoint, defaultPort)
		switch {
		case err != nil:
			return err
		case port == 0:
			return errAnyPort
		case port == r.config.masterPort:
			r.noticef("--master-port %d is the endpoint's own port, so the workers get a free one", port)
			r.config.masterPort = 0
		}
		r.config.endpoints = append(r.config.endpoints, joinHostPort(host, port))
	}
	return nil
}
