package deploy

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/apptest"
)

const chart = "helm/gpu-datapath-exporter"

var variants = map[string][]string{
	"default":    nil,
	"restricted": {"--set=podAwareness.enabled=false,state.enabled=false"},
	"bare":       {"--set=runtimeClassName=,gpuOperator.deployLabel=,serviceMonitor.enabled=false,prometheusRule.enabled=false,dashboards.enabled=false,service.enable=false", "--set-json=nodeSelector=null"},
	"everything": {"--values=testdata/everything.yaml"},
}

func render(t *testing.T, flags ...string) string {
	apptest.Need(t, "helm")
	return apptest.Tool(t, "helm", append([]string{"template", "gpu", chart}, flags...)...)
}

type object struct {
	Kind string
	Data map[string]string
	Spec struct {
		ruleFile `yaml:",inline"`
		Template struct{ Spec pod }
	}
}

type pod struct {
	Containers     []container
	InitContainers []container `yaml:"initContainers"`
}

type container struct {
	Args         []string
	Env          []struct{ Name, Value string }
	VolumeMounts []struct {
		MountPath string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
}

// command runs a container's arguments on simulated GPUs, with its mounts under a folder.
func (c container) command(t *testing.T, root string, more ...string) *exec.Cmd {
	var moves, env []string
	for _, mount := range c.VolumeMounts {
		moves = append(moves, mount.MountPath, filepath.Join(root, mount.MountPath))
	}
	moved := strings.NewReplacer(append(moves, "listen-address=:10075", "listen-address=127.0.0.1:0", "listen-address=:9999", "listen-address=127.0.0.1:0")...)
	args := slices.Concat(c.Args, more, []string{"--simulate=2"})
	for i := range args {
		args[i] = moved.Replace(args[i])
	}
	for _, variable := range c.Env {
		env = append(env, variable.Name+"="+moved.Replace(variable.Value))
	}
	require.NoError(t, os.MkdirAll(filepath.Join(root, "etc/gpu-datapath-exporter"), 0o700))
	write(t, root, "etc/gpu-datapath-exporter/web-config.yaml", "")
	return apptest.Command(env, args...)
}

func TestRenderedArgumentsStartTheBinary(t *testing.T) {
	for name, flags := range variants {
		exporter := documents[object](t, render(t, append(flags, "--show-only=templates/daemonset.yaml")...))[0].Spec.Template.Spec.Containers[0]
		root := t.TempDir()
		socket := filepath.Join(root, "var/lib/kubelet/pod-resources/kubelet.sock")
		server := apptest.Listening(t, exporter.command(t, root))
		require.Equal(t, "Healthy\n", server.Get("/-/healthy"))
		if name == "restricted" {
			server.Await("probe_success gpu=1 probe=vadd", 1)
			continue
		}
		require.Equal(t, []float64{1}, server.Await("pod_resources_up", 0).Values("state_up"))
		require.Contains(t, server.Log(), socket)
		require.FileExists(t, filepath.Join(root, "var/lib/gpu-datapath-exporter/drill/state.json"))
	}
}

func TestThePodIsConfined(t *testing.T) {
	daemonSet := render(t, "--show-only=templates/daemonset.yaml")
	for _, wanted := range []string{"automountServiceAccountToken: false", "privileged: false", "readOnlyRootFilesystem: true", "drop:\n              - ALL"} {
		require.Contains(t, daemonSet, wanted)
	}
	require.NotRegexp(t, `nvidia.com/gpu"?: |hostPID|hostNetwork|add:`, daemonSet)
	require.Equal(t, 2, strings.Count(daemonSet, "hostPath"))
}

func TestTheChartCarriesTheRulesAndDashboards(t *testing.T) {
	var dashboards int
	var carried []rule
	for _, o := range documents[object](t, render(t)) {
		for _, group := range o.Spec.Groups {
			carried = append(carried, group.Rules...)
		}
		for name, text := range o.Data {
			require.JSONEq(t, read(t, "../dashboards/"+strings.TrimPrefix(name, "gpu-datapath-")), text)
			dashboards++
		}
	}
	require.Equal(t, rules(t), carried)
	require.Equal(t, 3, dashboards)
	require.Contains(t, render(t, variants["everything"]...), "runbook_url: https://git.example/exporter/docs/alerts.md#")
}

func TestWrongValuesAreRefused(t *testing.T) {
	apptest.Need(t, "helm")
	for value, wanted := range map[string]string{"intervall=5m": "intervall", "busy=yes": "busy", "probes={memcpy}": "probes", "service.enable=false": "needs service.enable"} {
		output := apptest.Finish(t, exec.Command("helm", "template", chart, "--set="+value))
		require.NotZero(t, output.Exit)
		require.Contains(t, output.Stderr, wanted)
	}
}

func TestThePlainManifestIsCurrent(t *testing.T) {
	apptest.Need(t, "helm")
	require.Equal(t, documents[any](t, apptest.Tool(t, "./manifest.sh")), documents[any](t, read(t, "manifest.yaml")), "run deploy/manifest.sh > deploy/manifest.yaml")
}

// startAPIServer runs a control plane with no nodes on loopback, and points helm and kubectl at it.
func startAPIServer(t *testing.T) {
	apptest.Need(t, "etcd", "kube-apiserver", "kubectl", "helm")
	dir, etcd, peers, address := t.TempDir(), "http://"+freeAddress(t), "http://"+freeAddress(t), freeAddress(t)
	apptest.Start(t, exec.Command("etcd", "--data-dir="+dir+"/etcd", "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peers, "--initial-advertise-peer-urls="+peers, "--initial-cluster=default="+peers))
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	keyFile := write(t, dir, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	host, port, err := net.SplitHostPort(address)
	require.NoError(t, err)
	token := rand.Text()
	apptest.Start(t, exec.Command("kube-apiserver", "--etcd-servers="+etcd, "--cert-dir="+dir, "--bind-address="+host, "--secure-port="+port,
		"--advertise-address="+host, "--endpoint-reconciler-type=none", "--service-cluster-ip-range=192.0.2.0/24",
		"--service-account-issuer=test", "--service-account-key-file="+keyFile, "--service-account-signing-key-file="+keyFile,
		"--token-auth-file="+write(t, dir, "tokens.csv", token+",admin,1,system:masters")))
	t.Setenv("KUBECONFIG", write(t, dir, "kubeconfig", fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "test",
		"clusters": [{"name": "test", "cluster": {"server": "https://%s", "certificate-authority": "%s/apiserver.crt"}}],
		"users": [{"name": "test", "user": {"token": %q}}], "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]}`, address, dir, token)))
	t.Setenv("KUBECACHEDIR", dir)
	apptest.Eventually(t, "the API server", func() bool { return exec.Command("kubectl", "get", "namespace", "default").Run() == nil })
}

func TestARealAPIServerTakesTheChart(t *testing.T) {
	startAPIServer(t)
	kubectl := func(args ...string) string {
		return apptest.Tool(t, "kubectl", append(args, "--warnings-as-errors")...)
	}
	kubectl("apply", "--filename=testdata/crds.yaml")
	kubectl("wait", "--for=condition=established", "crd", "--all")
	kubectl("create", "namespace", "gpu-operator")
	kubectl("create", "namespace", "restricted")
	kubectl("label", "namespace", "restricted", "pod-security.kubernetes.io/warn=restricted", "pod-security.kubernetes.io/enforce=restricted")
	dryRun := func(flags []string, namespace string) apptest.Output {
		manifest := write(t, t.TempDir(), "manifest.yaml", render(t, append(flags, "--namespace="+namespace)...))
		return apptest.Finish(t, exec.Command("kubectl", "apply", "--dry-run=server", "--warnings-as-errors", "--filename="+manifest))
	}
	for name, flags := range variants {
		output := dryRun(flags, "default")
		require.Zero(t, output.Exit, "%s: %s", name, output.Stderr)
	}
	require.Zero(t, dryRun(variants["restricted"], "restricted").Exit)
	require.Contains(t, dryRun(nil, "restricted").Stderr, "would violate PodSecurity")
	kubectl("apply", "--dry-run=server", "--filename=manifest.yaml", "--filename=examples/job.yaml")

	owned := func() []string {
		return strings.Fields(kubectl("get", "daemonsets,services,configmaps,servicemonitors,prometheusrules,networkpolicies", "--output=name", "--selector=app.kubernetes.io/instance=gpu"))
	}
	require.Contains(t, apptest.Tool(t, "helm", "install", "gpu", chart), "serviceMonitor.additionalLabels.release=")
	require.Len(t, owned(), 7)
	apptest.Tool(t, "helm", "upgrade", "gpu", chart, "--set=interval=10m,networkPolicy.enabled=true")
	require.Len(t, owned(), 8)
	require.Contains(t, kubectl("get", "daemonsets", "--output=yaml"), "--interval=10m")
	apptest.Tool(t, "helm", "uninstall", "gpu")
	require.Empty(t, owned())
}
