//! One opened GPU: its limits, its compiled kernels, and its first failure.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::shaders::{READ, Shader, WRITTEN};
use crate::error::{Error, Result};

/// Each new solid brings a few portable kernels of its own, so they are forgotten at this many.
const MOST_PORTABLE_PIPELINES: usize = 2048;

/// A thread that sleeps wakes long after short work is done, so it first polls for this long.
const POLLING: Duration = Duration::from_millis(2);

type Compilation = Box<dyn FnOnce() -> Result<wgpu::ComputePipeline> + Send>;

/// A kernel that compiles on a thread of its own, so that those of one submission compile side by side.
#[derive(Clone)]
pub struct Pipeline(Arc<LazyLock<Result<wgpu::ComputePipeline>, Compilation>>);

impl Pipeline {
    pub fn compiled(&self) -> Result<&wgpu::ComputePipeline> {
        LazyLock::force(&self.0).as_ref().map_err(Error::clone)
    }
}

/// What a GPU may use of what its adapter offers. Lowering these takes the paths that a lesser GPU, or a
/// far larger grid, would take.
#[derive(Debug, Clone, Copy)]
pub struct GpuLimits {
    pub f64: bool,
    pub binding_bytes: u64,
    pub workgroups_per_dimension: u32,
}

impl Default for GpuLimits {
    fn default() -> Self {
        Self { f64: true, binding_bytes: u64::MAX, workgroups_per_dimension: u32::MAX }
    }
}

pub struct Gpu {
    adapter: wgpu::Adapter,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub limits: GpuLimits,
    pub is_software: bool,
    /// Every kernel of the lattice has the same bindings, and so has every portable one.
    pub bindings: wgpu::BindGroupLayout,
    pub portable_bindings: wgpu::BindGroupLayout,
    pipelines: Mutex<HashMap<Shader, Pipeline>>,
    portable_pipelines: Mutex<HashMap<(u64, usize), Pipeline>>,
    failure: Arc<OnceLock<String>>,
}

/// The real GPUs; with `software`, any adapter if there is no real one.
pub fn adapters(software: bool) -> Vec<wgpu::Adapter> {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    descriptor.flags = wgpu::InstanceFlags::empty();
    // Running out of memory anywhere but in a creation loses the device, so have creations fail first.
    descriptor.memory_budget_thresholds.for_resource_creation = Some(95);
    let mut adapters =
        pollster::block_on(wgpu::Instance::new(descriptor).enumerate_adapters(wgpu::Backends::PRIMARY));
    if !software || !adapters.iter().all(is_software) {
        adapters.retain(|adapter| !is_software(adapter));
    }
    // One card shows up once for each API that drives it.
    let api = adapters.first().map(|adapter| adapter.get_info().backend);
    adapters.retain(|adapter| Some(adapter.get_info().backend) == api);
    adapters
}

fn is_software(adapter: &wgpu::Adapter) -> bool {
    adapter.get_info().device_type == wgpu::DeviceType::Cpu
}

impl Gpu {
    pub fn open(adapter: wgpu::Adapter, wanted: GpuLimits) -> Result<Self> {
        let mut required_limits = adapter.limits();
        required_limits.max_storage_buffer_binding_size =
            required_limits.max_storage_buffer_binding_size.min(wanted.binding_bytes);
        required_limits.max_compute_workgroups_per_dimension =
            required_limits.max_compute_workgroups_per_dimension.min(wanted.workgroups_per_dimension);
        let limits = GpuLimits {
            f64: wanted.f64 && adapter.features().contains(wgpu::Features::SHADER_F64),
            binding_bytes: required_limits.max_storage_buffer_binding_size,
            workgroups_per_dimension: required_limits.max_compute_workgroups_per_dimension,
        };
        let required_features = if limits.f64 { wgpu::Features::SHADER_F64 } else { wgpu::Features::empty() };
        let request = adapter.request_device(&wgpu::DeviceDescriptor {
            required_features,
            required_limits,
            ..Default::default()
        });
        let (device, queue) =
            pollster::block_on(request).map_err(|cause| Error::Device(cause.to_string()))?;

        // wgpu would panic on an error. Keeping it instead lets the solve fail at its next read.
        let failure = Arc::new(OnceLock::new());
        let (on_error, on_loss) = (failure.clone(), failure.clone());
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| _ = on_error.set(error.to_string())));
        device.set_device_lost_callback(move |reason, message| {
            _ = on_loss.set(format!("the GPU was lost ({reason:?}) {message}"))
        });

        let entry = |binding: usize, written: usize| {
            let ty = if binding == 0 {
                wgpu::BufferBindingType::Uniform
            } else {
                wgpu::BufferBindingType::Storage { read_only: binding > written }
            };
            let ty =
                wgpu::BindingType::Buffer { ty, has_dynamic_offset: binding == 0, min_binding_size: None };
            wgpu::BindGroupLayoutEntry {
                binding: binding as u32,
                visibility: wgpu::ShaderStages::COMPUTE,
                ty,
                count: None,
            }
        };
        let layout = |written: usize, read: usize| {
            let entries: Vec<_> = (0..=written + read).map(|binding| entry(binding, written)).collect();
            device
                .create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries })
        };
        let (bindings, portable_bindings) = (layout(WRITTEN, READ), layout(2, 0));
        let (pipelines, portable_pipelines) = Default::default();
        Ok(Self {
            is_software: is_software(&adapter),
            adapter,
            device,
            queue,
            limits,
            bindings,
            portable_bindings,
            pipelines,
            portable_pipelines,
            failure,
        })
    }

    /// A new device on the same adapter.
    pub fn reopen(&self) -> Result<Self> {
        Self::open(self.adapter.clone(), self.limits)
    }

    pub fn name(&self) -> String {
        let info = self.adapter.get_info();
        format!(
            "gpu ({}, {}, residuals on the {})",
            info.name,
            info.backend,
            if self.limits.f64 { "device" } else { "host" }
        )
    }

    /// Bytes of memory. wgpu does not say, so Vulkan is asked; elsewhere the largest buffer stands in.
    pub fn memory(&self) -> usize {
        #[cfg(not(target_vendor = "apple"))]
        // SAFETY: the handles are used only for a query, while the adapter is alive.
        if let Some(adapter) = unsafe { self.adapter.as_hal::<wgpu::hal::api::Vulkan>() } {
            const DEVICE_LOCAL: u32 = 1;
            let memory = unsafe {
                adapter
                    .shared_instance()
                    .raw_instance()
                    .get_physical_device_memory_properties(adapter.raw_physical_device())
            };
            let heaps =
                memory.memory_heaps_as_slice().iter().filter(|heap| heap.flags.as_raw() & DEVICE_LOCAL != 0);
            return heaps.map(|heap| heap.size as usize).max().unwrap_or(0);
        }
        self.adapter.limits().max_buffer_size as usize
    }

    pub fn check(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |cause| Err(Error::Device(cause.clone())))
    }

    /// Waits for all submitted work.
    pub fn wait(&self) -> Result<()> {
        let poll = |kind| self.device.poll(kind).map_err(|cause| Error::Device(cause.to_string()));
        let (start, polling) = (Instant::now(), if self.is_software { Duration::ZERO } else { POLLING });
        while start.elapsed() < polling {
            if poll(wgpu::PollType::Poll)?.is_queue_empty() {
                return self.check();
            }
        }
        poll(wgpu::PollType::wait_indefinitely())?;
        self.check()
    }

    pub fn buffer(&self, bytes: usize, usage: wgpu::BufferUsages) -> Result<wgpu::Buffer> {
        let buffer = self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: bytes as u64,
            usage,
            mapped_at_creation: false,
        });
        self.check().map(|()| buffer)
    }

    /// Compiled on first use, and kept for every grid.
    pub fn pipeline(&self, shader: Shader) -> Pipeline {
        let compile = || self.compile(shader.file, shader.source(), &self.bindings);
        self.pipelines.lock().unwrap().entry(shader).or_insert_with(compile).clone()
    }

    /// The same for a portable kernel.
    pub fn portable_pipeline(&self, key: (u64, usize), source: impl FnOnce() -> String) -> Pipeline {
        let mut pipelines = self.portable_pipelines.lock().unwrap();
        if pipelines.len() > MOST_PORTABLE_PIPELINES {
            pipelines.clear();
        }
        let compile = || self.compile("a portable kernel", source(), &self.portable_bindings);
        pipelines.entry(key).or_insert_with(compile).clone()
    }

    fn compile(&self, name: &'static str, source: String, bindings: &wgpu::BindGroupLayout) -> Pipeline {
        let (device, bindings) = (self.device.clone(), bindings.clone());
        let thread = std::thread::spawn(move || compile(&device, name, source, &bindings));
        let join = move || thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        Pipeline(Arc::new(LazyLock::new(Box::new(join))))
    }

    pub fn compiled(&self) -> usize {
        self.pipelines.lock().unwrap().len()
    }
}

fn compile(
    device: &wgpu::Device,
    name: &str,
    source: String,
    bindings: &wgpu::BindGroupLayout,
) -> Result<wgpu::ComputePipeline> {
    let label = Some(name);
    let descriptor = wgpu::ShaderModuleDescriptor { label, source: wgpu::ShaderSource::Wgsl(source.into()) };
    // The counter that wgpu would add to each loop keeps the driver from unrolling it.
    let checks = wgpu::ShaderRuntimeChecks { force_loop_bounding: false, ..Default::default() };
    // SAFETY: every loop in the shaders counts up to a bound.
    let module = unsafe { device.create_shader_module_trusted(descriptor, checks) };
    if let Some(problem) = pollster::block_on(module.get_compilation_info()).messages.first() {
        return Err(Error::Device(format!("{name} did not compile: {}", problem.message)));
    }
    let layout =
        wgpu::PipelineLayoutDescriptor { label, bind_group_layouts: &[Some(bindings)], immediate_size: 0 };
    Ok(device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label,
        layout: Some(&device.create_pipeline_layout(&layout)),
        module: &module,
        entry_point: Some("main"),
        compilation_options: Default::default(),
        cache: None,
    }))
}
